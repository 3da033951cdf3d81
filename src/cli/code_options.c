#include "cli/code_options.h"

struct error *code_options_read(const struct code_options *options, const struct reading_settings *reading,
                                struct debug_search *search, struct code_settings *ret)
{
    const struct string_list *directories = &reading->debug_directories, *maps = &options->source_maps;
    *search = (struct debug_search){directories->strings.items, directories->strings.count, reading->sysroot};
    *ret = (struct code_settings){search, {maps->strings.items, maps->strings.count, reading->sysroot}};
    if (options->syntax && strcmp(options->syntax, "att") == 0)
        ret->syntax = SYNTAX_ATT;
    else if (options->syntax && strcmp(options->syntax, "intel") != 0)
        return error_new("--syntax: '%s' is neither 'intel' nor 'att'", options->syntax);
    VECTOR_EACH(mapping, &maps->strings) {
        if (!strchr(*mapping, '='))
            return error_new("--source-map: '%s' is not of the form OLD=NEW", *mapping);
    }
    return NULL;
}
