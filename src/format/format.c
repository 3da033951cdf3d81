#include "format/format.h"

#include <strings.h>

#include "base/file.h"
#include "base/input.h"
#include "format/callgrind/callgrind.h"
#include "format/chrome.h"
#include "format/dwell.h"
#include "format/firefox/firefox.h"
#include "format/folded.h"
#include "format/foreign.h"
#include "format/html.h"
#include "format/jfr/jfr.h"
#include "format/json/json.h"
#include "format/llvm/llvm_sample.h"
#include "format/perf_data/perf_data.h"
#include "format/perf_script/perf_script.h"
#include "format/pprof/pprof.h"
#include "format/svg.h"
#include "format/trace/trace.h"
#include "object/debug_file.h"

#define FLUSH_BYTES (256 * KIB)

/* Detection goes in this order. Folded text has no signature, so it comes after every other reader. */
const struct format *const formats[] = {
    &dwell_format, /* each of these is defined beside its reader or writer */
    &perf_data_format,   &trace_dat_format, &cpuprofile_format, &speedscope_format,  &jfr_format, &trace_text_format,
    &perf_script_format, &pprof_format,     &otlp_format,       &folded_format,      &svg_format, &html_format,
    &firefox_format,     &chrome_format,    &callgrind_format,  &llvm_sample_format, NULL,
};

void format_list_names(struct buffer *list, bool writers)
{
    for (const struct format *const *format = formats; *format; format++) {
        if (writers ? (*format)->write != NULL : (*format)->read != NULL)
            buffer_printf(list, "%s%s", list->length ? ", " : "", (*format)->name);
    }
}

static struct error *detect_format(struct text start, const struct format **ret)
{
    if (!start.length)
        return error_new("the file is empty");
    const char *foreign = NULL;
    for (const struct format *const *format = formats; *format; format++) {
        if (*format == &folded_format && (foreign = foreign_describe(start)))
            break;
        if ((*format)->detect && (*format)->detect(start)) {
            *ret = *format;
            return NULL;
        }
    }
    CLEANUP(buffer_deinit) struct buffer readers = {0};
    format_list_names(&readers, false);
    if (foreign)
        return error_new("this is %s, which dwell does not read (it reads: %s)", foreign, buffer_string(&readers));
    return error_new("not a profile in a format that dwell reads (%s)", buffer_string(&readers));
}

static struct error *read_input(const struct format_input *from, struct profile *profile)
{
    const struct format *format = NULL;
    TRY(detect_format(input_peek(from->input), &format));
    TRY(format->read(from, profile));
    return input_finish(from->input);
}

static struct error *read_profile(const char *path, const struct debug_search *search, struct warnings *warnings,
                                  struct profile **ret)
{
    /* Once a file is refused, what was wrong with each of its lines is noise. */
    CLEANUP(warnings_deinit) struct warnings own = {0};
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(perf_data_refuse_folder(path));
    TRY(input_create(path, &own, &input));
    TRY(profile_create(&profile));
    struct error *error = read_input(&(struct format_input){.input = input, .search = search}, profile);
    const char *damage = input_damage(input);
    if (error)
        return damage ? error_wrap(error, "%s; in what comes before", damage) : error;

    if (damage) {
        warnings_add(warnings, "%s: %s; using what comes before", input_name(path), damage);
        profile->info.complete = false;
    }
    for (size_t i = 0; i < own.count; i++)
        warnings_add(warnings, "%s", own.messages[i]);
    warnings->omitted += own.omitted;
    *ret = TAKE(profile);
    return NULL;
}

struct error *format_read(const char *path, const struct debug_search *search, struct warnings *warnings,
                          struct profile **ret)
{
    return error_wrap(read_profile(path, search ? search : &(struct debug_search){0}, warnings, ret), "%s",
                      input_name(path));
}

struct error *format_writer_named(const char *name, const struct format **ret)
{
    for (const struct format *const *format = formats; *format; format++) {
        if ((*format)->write && strcmp((*format)->name, name) == 0) {
            *ret = *format;
            return NULL;
        }
    }
    CLEANUP(buffer_deinit) struct buffer writers = {0};
    format_list_names(&writers, true);
    return error_new("'%s' is not a format that dwell writes (%s)", name, buffer_string(&writers));
}

/* The length of the longest of the format's extensions that `path` ends in, or 0. */
static size_t match_extension(const struct format *format, const char *path)
{
    size_t longest = 0, path_length = strlen(path);
    for (size_t i = 0; i < ARRAY_SIZE(format->extensions) && format->extensions[i]; i++) {
        size_t length = strlen(format->extensions[i]);
        if (length <= path_length && strcasecmp(path + path_length - length, format->extensions[i]) == 0)
            longest = MAX(longest, length);
    }
    return longest;
}

const struct format *format_writer_for_path(const char *path)
{
    const struct format *best = NULL;
    size_t best_length = 0;
    for (const struct format *const *format = formats; *format; format++) {
        size_t length = (*format)->write ? match_extension(*format, path) : 0;
        if (length > best_length) {
            best = *format;
            best_length = length;
        }
    }
    return best;
}

struct error *format_flush(const struct format_output *output, struct buffer *buffer)
{
    TRY_ALLOC(!buffer->failed);
    int code = file_write_all(output->fd, buffer->bytes, buffer->length);
    buffer_clear(buffer);
    return code ? error_system(code, "cannot write %s", output->path) : NULL;
}

struct error *format_flush_if_full(const struct format_output *output, struct buffer *buffer)
{
    return buffer->failed || buffer->length >= FLUSH_BYTES ? format_flush(output, buffer) : NULL;
}
