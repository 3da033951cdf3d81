#include "tui/looks.h"

#include "render/cause_colours.h"

#define ON_LIGHT(colour) "38;5;16;48;5;" #colour
#define ON_DARK(colour) "38;5;231;48;5;" #colour

typedef const char *const codes[PALETTE_256 + 1];

enum palette palette_for(const char *term, const char *colour_term)
{
    static const char *const rich[] = {"256", "direct", "kitty", "alacritty", "foot", "ghostty", "wezterm"};
    if (!term || string_starts_with(term, "vt"))
        return PALETTE_NONE;
    for (size_t i = 0; i < ARRAY_SIZE(rich); i++) {
        if (strstr(term, rich[i]))
            return PALETTE_256;
    }
    return colour_term && *colour_term ? PALETTE_256 : PALETTE_8;
}

static const char *text_code(enum style style, enum palette palette)
{
    if (palette == PALETTE_NONE && style != STYLE_FAINT)
        return style == STYLE_STRONG || style == STYLE_HOT || style == STYLE_CONTENDED ? "1" : "0";
    return palette == PALETTE_8 && style == STYLE_IDLE ? "1;34" : style_code(style);
}

static const char *wait_code(enum wait_cause cause, enum palette palette)
{
    static codes by_style[STYLE_COUNT] = {
        [STYLE_CONTENDED] = {"1;4", "1;37;45", ON_DARK(125)}, [STYLE_WARNING] = {"1;4", "1;37;43", ON_LIGHT(226)},
        [STYLE_TRANSFER] = {"1;4", "1;37;42", ON_DARK(28)},   [STYLE_IDLE] = {"1;4", "1;37;44", ON_DARK(26)},
        [STYLE_PLAIN] = {"1;4", "1;37;40", ON_DARK(242)},
    };
    return by_style[cause_style(cause)][palette];
}

/* As near to the SVG's colours as a terminal gets. Each sets both colours, to suit light and dark backgrounds. */
static const char *box_code(enum flame_kind kind, unsigned shade, enum palette palette)
{
    static const char *const user[FLAME_SHADES] = {ON_LIGHT(215), ON_LIGHT(221), ON_LIGHT(214),
                                                   ON_LIGHT(222), ON_LIGHT(209), ON_LIGHT(216)};
    static const char *const kernel[FLAME_SHADES] = {ON_LIGHT(117), ON_LIGHT(153), ON_LIGHT(111),
                                                     ON_LIGHT(117), ON_LIGHT(110), ON_LIGHT(75)};
    static const char *const interpreted[FLAME_SHADES] = {ON_LIGHT(150), ON_LIGHT(114), ON_LIGHT(151),
                                                          ON_LIGHT(149), ON_LIGHT(108), ON_LIGHT(157)};
    static codes by_kind[FLAME_WAIT] = {
        [FLAME_INTERPRETED] = {"4", "34;43"},
        [FLAME_USER] = {"4", "30;43"},
        [FLAME_KERNEL] = {"4", "30;46"},
        [FLAME_UNNAMED] = {"4", "30;47", ON_LIGHT(250)},
        [FLAME_WAITING] = {"4", "30;47", ON_LIGHT(189)},
        [FLAME_WAITING_KERNEL] = {"4", "34;47", ON_LIGHT(152)},
        [FLAME_TRUNCATED] = {"1;4", "1;37;41", ON_DARK(124)},
        [FLAME_PROCESS] = {"1;4", "1;4", ON_DARK(60)},
        [FLAME_OMITTED] = {"2", "2", "2"},
        [FLAME_ROOT] = {"1;4", "1;4", ON_DARK(239)},
    };
    if (kind >= FLAME_WAIT)
        return wait_code((enum wait_cause)(kind - FLAME_WAIT), palette);
    const char *const *shades = kind == FLAME_USER ? user : kind == FLAME_INTERPRETED ? interpreted : kernel;
    return by_kind[kind][palette] ? by_kind[kind][palette] : shades[shade];
}

static const char *code_of(unsigned look, enum palette palette)
{
    static codes others[LOOK_FIRST_BOX] = {
        [LOOK_SELECTED] = {"1;7", "1;7", "1;7"},
        [LOOK_TAB] = {"1;7", "1;37;44", "1;" ON_DARK(25)},
        [LOOK_KEY] = {"1", "1;36", "1;38;5;32"},
        [LOOK_MATCH] = {"1;4", "1;37;41", ON_DARK(93)},
        [LOOK_MATCHED_BOX] = {"7", "1;4;37;41", ON_DARK(93)},
        [LOOK_SELECTED_BOX] = {"1;7", "30;42", "1;" ON_LIGHT(118)},
        [LOOK_OUTER_BOX] = {"2;4", "2;4", "38;5;252;48;5;241"},
    };
    if (look < STYLE_COUNT)
        return text_code((enum style)look, palette);
    if (look < LOOK_FIRST_BOX)
        return others[look][palette];
    look -= LOOK_FIRST_BOX;
    return box_code((enum flame_kind)(look / FLAME_SHADES), look % FLAME_SHADES, palette);
}

void look_append(struct buffer *output, unsigned look, enum palette palette)
{
    if (look == STYLE_PLAIN)
        buffer_printf(output, "\033[m");
    else
        buffer_printf(output, "\033[0;%sm", code_of(look, palette));
}
