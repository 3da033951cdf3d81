#include "tui/keys.h"

#include "base/utf8.h"

enum {
    MAX_PARAMETERS = 3,
    MAX_PARAMETER = 99999,
    MOUSE_MODIFIERS = 4 | 8 | 16,
    MOUSE_WHEEL = 64,
    OLD_MOUSE_BYTES = 6, /* "\033[M", then the button, x and y, each added to a space */
};

static struct key mouse_key(int button, int x, int y)
{
    button &= ~MOUSE_MODIFIERS;
    uint32_t code = button == 0                 ? KEY_CLICK
                    : button == MOUSE_WHEEL     ? KEY_WHEEL_UP
                    : button == MOUSE_WHEEL + 1 ? KEY_WHEEL_DOWN
                                                : KEY_NONE;
    return (struct key){code, x - 1, y - 1};
}

static uint32_t special_key(uint8_t final, int number)
{
    static const uint32_t by_number[] = {
        [1] = KEY_HOME, [4] = KEY_END, [5] = KEY_PAGE_UP, [6] = KEY_PAGE_DOWN, [7] = KEY_HOME, [8] = KEY_END};
    static const uint32_t by_letter[] = {['A'] = KEY_UP,  ['B'] = KEY_DOWN, ['C'] = KEY_RIGHT, ['D'] = KEY_LEFT,
                                         ['F'] = KEY_END, ['H'] = KEY_HOME, ['M'] = KEY_ENTER, ['Z'] = KEY_BACK_TAB};
    if (final == '~')
        return (size_t)number < ARRAY_SIZE(by_number) ? by_number[number] : KEY_NONE;
    return final < ARRAY_SIZE(by_letter) ? by_letter[final] : KEY_NONE;
}

/* One that begins with "\033[" or "\033O". */
static size_t decode_sequence(struct text input, struct key *ret)
{
    const uint8_t *bytes = (const uint8_t *)input.bytes;
    if (text_starts_with(input, "\033[M")) {
        if (input.length < OLD_MOUSE_BYTES)
            return 0;
        *ret = mouse_key(bytes[3] - ' ', bytes[4] - ' ', bytes[5] - ' ');
        return OLD_MOUSE_BYTES;
    }
    int numbers[MAX_PARAMETERS] = {0};
    size_t at = 2;
    for (size_t count = 0; at < input.length && bytes[at] >= ' ' && bytes[at] < '@'; at++) {
        count += bytes[at] == ';';
        if (count < MAX_PARAMETERS && bytes[at] >= '0' && bytes[at] <= '9')
            numbers[count] = MIN(numbers[count] * 10 + bytes[at] - '0', MAX_PARAMETER);
    }
    if (at == input.length)
        return 0;
    if (bytes[2] != '<')
        ret->code = special_key(bytes[at], numbers[0]);
    else if (bytes[at] == 'M') /* and 'm' is the release */
        *ret = mouse_key(numbers[0], numbers[1], numbers[2]);
    return at + (bytes[at] != KEY_ESCAPE);
}

size_t key_decode(struct text input, bool is_all, struct key *ret)
{
    *ret = (struct key){KEY_NONE};
    if (text_starts_with(input, "\033[") || text_starts_with(input, "\033O")) {
        size_t size = decode_sequence(input, ret);
        return size || !is_all ? size : input.length;
    }
    if (input.length == 1 && input.bytes[0] == KEY_ESCAPE && !is_all)
        return 0;
    uint32_t code;
    size_t size = utf8_decode(input, &code);
    if (!size)
        return is_all || input.length >= UTF8_MAX_BYTES;
    ret->code = code == '\n' ? KEY_ENTER : code == '\b' ? KEY_BACKSPACE : code;
    return size;
}
