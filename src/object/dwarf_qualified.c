#include "object/dwarf_qualified.h"

#include <inttypes.h>

#include "object/demangle.h"
#include "object/dwarf_codes.h"
#include "object/dwarf_entry.h"

enum {
    MAX_ORIGINS = 16,
    MAX_NESTING = 32,
};

struct unit_names {
    uint64_t language;
    bool knows_nesting;
    struct spans nesting; /* from an offset in .debug_info to that of the entry around it, less the unit's */
    struct map names;     /* of declarations, by offset */
};

/* The last entry in a chain of origins, which stands where the source declares it, and what the chain has said. */
struct declaration {
    struct dwarf_unit *unit; /* NULL if there is none */
    uint64_t offset, line;
    uint16_t tag;
    struct text name, linkage_name;
};

void dwarf_qualifier_deinit(struct dwarf_qualifier *qualifier)
{
    MAP_EACH(unit, &qualifier->units) {
        struct unit_names *names = unit->value;
        MAP_EACH(name, &names->names)
            free(name->value);
        map_deinit(&names->names);
        vector_deinit(&names->nesting);
        free(names);
    }
    map_deinit(&qualifier->units);
}

static struct unit_names *names_of(struct dwarf_qualifier *qualifier, const struct dwarf_unit *unit)
{
    struct unit_names *known = map_get(&qualifier->units, (uintptr_t)unit);
    struct dwarf_entry root;
    if (known || !dwarf_entry_at(unit, unit->root_offset, &root))
        return known;
    AUTO_FREE struct unit_names *names = calloc(1, sizeof(*names));
    if (!names || !map_put(&qualifier->units, (uintptr_t)unit, names))
        return NULL;
    names->language = root.fields[FIELD_LANGUAGE].number;
    return TAKE(names);
}

static struct declaration find_declaration(struct dwarf_unit *unit, uint64_t offset)
{
    struct declaration found = {0};
    for (unsigned count = 0; unit && count <= MAX_ORIGINS; count++) {
        struct cursor cursor = dwarf_unit_at(unit, offset);
        const struct dwarf_abbreviation *abbreviation = dwarf_entry_begin(unit, &cursor);
        struct dwarf_entry entry;
        if (!abbreviation || !dwarf_entry_finish(unit, &cursor, abbreviation, &entry))
            break;
        if (!found.name.length)
            found.name = dwarf_value_string(unit, entry.fields[FIELD_NAME]);
        if (!found.linkage_name.length)
            found.linkage_name = dwarf_value_string(unit, entry.fields[FIELD_LINKAGE_NAME]);
        if (!entry.fields[FIELD_ORIGIN].form) {
            found.unit = unit;
            found.offset = offset;
            found.tag = abbreviation->tag;
            found.line = entry.fields[FIELD_DECLARED_LINE].number;
            break;
        }
        unit = dwarf_value_follow(unit, entry.fields[FIELD_ORIGIN], &offset);
    }
    return found;
}

static bool gives_its_name(uint16_t tag)
{
    return tag == TAG_NAMESPACE || tag == TAG_CLASS || tag == TAG_STRUCTURE || tag == TAG_UNION ||
           tag == TAG_ENUMERATION || tag == TAG_SUBPROGRAM;
}

static bool read_nesting(const struct dwarf_unit *unit, struct spans *nesting)
{
    struct dwarf_context *context = unit->file->context;
    struct cursor cursor = dwarf_unit_at(unit, unit->root_offset);
    if (!dwarf_spend(context, cursor_left(&cursor)))
        return false;
    CLEANUP(vector_deinit) VECTOR(uint64_t) around = {0}; /* an offset at each level, or 0 if it gives no name */
    do {
        uint64_t offset = unit->end_offset - cursor_left(&cursor);
        const struct dwarf_abbreviation *abbreviation = dwarf_entry_begin(unit, &cursor);
        if (!abbreviation) {
            uint64_t start = around.count ? around.items[--around.count] : 0;
            if (start && !DWARF_PUSH(context, nesting, (struct span){start + 1, offset + 1, start - unit->offset}))
                return false;
            continue;
        }
        dwarf_entry_skip(unit, &cursor, abbreviation);
        if (abbreviation->has_children && !DWARF_PUSH(context, &around, gives_its_name(abbreviation->tag) ? offset : 0))
            return false;
    } while (around.count && cursor_left(&cursor));
    return !cursor.failed && dwarf_allocated(context, spans_flatten(nesting));
}

static struct declaration find_parent(struct unit_names *names, const struct declaration *child)
{
    if (!names->knows_nesting) {
        names->knows_nesting = true;
        if (!read_nesting(child->unit, &names->nesting))
            vector_deinit(&names->nesting);
        DWARF_TRIM(&names->nesting);
    }
    const struct span *span = spans_find(&names->nesting, child->offset);
    return span ? find_declaration(child->unit, child->unit->offset + span->value) : (struct declaration){0};
}

/* In the demangler's spelling, so that a template's inlined calls and its own symbol are one function. */
static void append_respelled(struct buffer *text, struct text name)
{
    static const char *const spellings[][2] = {
        {"long long unsigned int", "unsigned long long"}, {"long long int", "long long"},
        {"long unsigned int", "unsigned long"},           {"long int", "long"},
        {"short unsigned int", "unsigned short"},         {"short int", "short"},
    };
    while (name.length) {
        size_t i = 0;
        while (i < ARRAY_SIZE(spellings) && !text_starts_with(name, spellings[i][0]))
            i++;
        bool respells = i < ARRAY_SIZE(spellings);
        struct text piece = respells ? text_of(spellings[i][1]) : (struct text){name.bytes, 1};
        buffer_append(text, piece.bytes, piece.length);
        name = text_after(name, respells ? strlen(spellings[i][0]) : 1);
    }
}

static void append_own_name(struct buffer *text, const struct declaration *declaration, bool is_called)
{
    if (declaration->name.length)
        append_respelled(text, declaration->name);
    else if (declaration->tag == TAG_NAMESPACE)
        buffer_printf(text, "(anonymous namespace)");
    else if (is_called && declaration->line)
        buffer_printf(text, "{lambda:%" PRIu64 "}", declaration->line);
    else
        buffer_printf(text, is_called ? "{lambda}" : "{unnamed type}");
}

static void append_qualified(struct dwarf_qualifier *qualifier, struct buffer *text, struct declaration innermost)
{
    struct declaration chain[MAX_NESTING];
    chain[0] = innermost;
    size_t count = 1;
    while (count < MAX_NESTING &&
           !(chain[count - 1].tag == TAG_SUBPROGRAM && symbol_is_mangled(chain[count - 1].linkage_name))) {
        struct unit_names *names = names_of(qualifier, chain[count - 1].unit);
        struct declaration parent = names ? find_parent(names, &chain[count - 1]) : (struct declaration){0};
        if (!parent.unit)
            break;
        chain[count++] = parent;
    }
    for (size_t i = count; i-- > 0 && text->length < DWARF_STRING_LIMIT_BYTES;) {
        struct text linkage_name = chain[i].linkage_name;
        if (chain[i].tag == TAG_SUBPROGRAM && symbol_is_mangled(linkage_name)) {
            AUTO_FREE char *symbol = strndup(linkage_name.bytes, linkage_name.length);
            demangle(symbol ? symbol : "", text);
        } else {
            append_own_name(text, &chain[i], i > 0 && text_starts_with(chain[i - 1].name, "operator()"));
        }
        if (i > 0)
            buffer_printf(text, "::");
    }
}

static struct text qualified_name(struct dwarf_qualifier *qualifier, struct declaration declaration)
{
    struct unit_names *names = names_of(qualifier, declaration.unit);
    const char *known = names ? map_get(&names->names, declaration.offset) : "";
    if (known)
        return text_of(known);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    append_qualified(qualifier, &text, declaration);
    AUTO_FREE char *name = text.failed ? NULL : strdup(buffer_string(&text));
    if (!name || !dwarf_spend(declaration.unit->file->context, text.length) ||
        !map_put(&names->names, declaration.offset, name))
        return text_of("");
    return text_of(TAKE(name));
}

/* Those of an iterator's methods run to kilobytes, and Rust's mangled names leave them out too. */
static struct text without_arguments(struct text name)
{
    const char *bracket = memchr(name.bytes, '<', name.length);
    return bracket && bracket > name.bytes ? (struct text){name.bytes, (size_t)(bracket - name.bytes)} : name;
}

struct text dwarf_qualify(struct dwarf_qualifier *qualifier, struct dwarf_unit *unit, uint64_t entry_offset)
{
    const struct unit_names *names = names_of(qualifier, unit);
    struct declaration declaration = find_declaration(unit, entry_offset);
    if (!names || !declaration.unit || !declaration.name.length || symbol_is_mangled(declaration.linkage_name))
        return text_of("");
    switch (names->language) {
    case LANGUAGE_C89:
    case LANGUAGE_C:
    case LANGUAGE_C99:
    case LANGUAGE_C11:
    case LANGUAGE_C17:
        return declaration.name; /* its linkage name is an alias, such as glibc's "__GI_memchr" */
    case LANGUAGE_CXX:
    case LANGUAGE_CXX03:
    case LANGUAGE_CXX11:
    case LANGUAGE_CXX14:
    case LANGUAGE_CXX17:
    case LANGUAGE_CXX20:
        return qualified_name(qualifier, declaration);
    case LANGUAGE_RUST:
        declaration.name = without_arguments(declaration.name);
        return qualified_name(qualifier, declaration);
    default:
        return text_of("");
    }
}
