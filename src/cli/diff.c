#include "render/diff.h"

#include <strings.h>
#include <sys/stat.h>

#include "base/escape.h"
#include "base/input.h"
#include "cli/browser.h"
#include "cli/diff_inputs.h"
#include "cli/options.h"
#include "cli/output.h"
#include "format/folded.h"
#include "render/diff_words.h"
#include "render/flame.h"
#include "render/viewer.h"
#include "render/wakeup_diff.h"

struct diff_settings {
    struct operand_mark versus;
    const char *format, *output, *title, *limit, *table, *by;
    const char *fail_above, *alpha, *per, *sample_weight;
    bool json, normalize, view;
    struct browser_settings browser;
    struct reading_settings reading;
};

enum diff_format {
    DIFF_TEXT,
    DIFF_JSON,
    DIFF_MARKDOWN,
    DIFF_FOLDED,
    DIFF_SVG,
    DIFF_HTML,
    DIFF_FORMAT_COUNT
};

static const struct {
    const char *name, *extension;
} diff_formats[DIFF_FORMAT_COUNT] = {
    [DIFF_TEXT] = {"text", ".txt"},        [DIFF_JSON] = {"json", ".json"}, [DIFF_MARKDOWN] = {"markdown", ".md"},
    [DIFF_FOLDED] = {"folded", ".folded"}, [DIFF_SVG] = {"svg", ".svg"},    [DIFF_HTML] = {"html", ".html"},
};

#define FORMAT_NAMES "text, json, markdown, folded, svg or html"

/* What the options come to. */
struct request {
    enum diff_format format;
    size_t limit;
    struct diff_options options;
};

static struct error *choose_format(const struct diff_settings *settings, enum diff_format *ret)
{
    if (settings->json && settings->format && strcmp(settings->format, "json") != 0)
        return error_new("--json and -f %s ask for different things", settings->format);
    if (settings->view && (settings->json || settings->format || settings->output))
        return error_new("--view serves the page and writes nothing; for a file, give -o changes.html alone");
    const char *name = settings->json ? "json" : settings->format;
    const char *extension = settings->output ? strrchr(settings->output, '.') : NULL;
    for (*ret = 0; *ret < DIFF_FORMAT_COUNT; ++*ret) {
        if (name ? strcmp(name, diff_formats[*ret].name) == 0
                 : extension && strcasecmp(extension, diff_formats[*ret].extension) == 0)
            return NULL;
    }
    *ret = DIFF_TEXT;
    return name ? error_new("-f: '%s' is not " FORMAT_NAMES, name) : NULL;
}

static struct error *parse_limit(const char *string, struct diff_options *options)
{
    const char *end = string + strspn(string, "0.");
    bool is_zero = *string == '0' && (!*end || *end == '%');
    if ((!is_zero && !parse_positive(string, &options->limit, &end)) || (*end && strcmp(end, "%") != 0))
        return error_new("--fail-above: '%s' is not a percentage, such as 5%%", string);
    options->limit /= 100;
    options->has_limit = true;
    return NULL;
}

static struct error *parse_alpha(const char *string, double *ret)
{
    const char *end;
    bool valid = parse_positive(string, ret, &end) && (!*end || strcmp(end, "%") == 0);
    *ret /= *end ? 100 : 1;
    if (!valid || *ret < 1e-9 || *ret >= 1)
        return error_new("--alpha: '%s' is not a chance between 1e-9 and 1, such as 0.01 or 1%%", string);
    return NULL;
}

static struct error *read_request(const struct diff_settings *settings, struct request *request)
{
    *request = (struct request){.options = {.alpha = DIFF_DEFAULT_ALPHA, .normalize = settings->normalize}};
    const char *end;
    TRY(choose_format(settings, &request->format));
    if (settings->limit) {
        uint64_t limit;
        TRY(error_wrap(parse_number(settings->limit, &limit), "--limit"));
        request->limit = limit ? limit : SIZE_MAX;
    }
    if (settings->fail_above)
        TRY(parse_limit(settings->fail_above, &request->options));
    if (settings->alpha)
        TRY(parse_alpha(settings->alpha, &request->options.alpha));
    if (settings->sample_weight &&
        (!parse_positive(settings->sample_weight, &request->options.stated_quantum, &end) || *end))
        return error_new("--sample-weight: '%s' is not a number above zero", settings->sample_weight);
    return settings->per && settings->normalize ? error_new("give --per or --normalize, not both") : NULL;
}

static struct error *list_paths(const struct operand_mark *versus, size_t count, char **operands,
                                struct string_list *paths)
{
    if (versus->given && (!versus->operands_before || versus->operands_before == count))
        return error_new("--versus stands between the base's files and the new ones");
    if (!versus->given && (!count || count > SIDE_COUNT))
        return error_new(DIFF_FILES_ADVICE);
    size_t from_input = 0;
    for (size_t i = 0; i < count; i++) {
        from_input += strcmp(operands[i], "-") == 0;
        TRY_ALLOC(VECTOR_PUSH(&paths->strings, operands[i]));
    }
    return from_input > 1 ? error_new("standard input can be only one of the files") : NULL;
}

/* A gate that was given nothing to judge must not open. */
static struct error *refuse_empty(const struct diff_inputs *inputs)
{
    uint64_t selected = 0;
    VECTOR_EACH(run, &inputs->runs) {
        if (!run->view->profile->samples.count)
            return error_new("%s: there are no samples, so --fail-above has nothing to judge", run->source);
        selected += run->view->samples;
    }
    return selected ? NULL : error_new("the selection leaves no samples, so --fail-above has nothing to judge");
}

/* Appends the page to `html`, or without that serves it. */
static struct error *make_page(const struct diff_settings *settings, const struct diff *diff, struct buffer *html)
{
    CLEANUP(pack_deinit) struct pack pack;
    pack_begin(&pack);
    TRY(viewer_pack_diff(&pack, diff, settings->title));
    TRY(pack_finish(&pack));
    return html ? viewer_write_file(html, &pack) : browser_show(&settings->browser, &pack, NULL);
}

static struct error *write_diff(const struct diff_settings *settings, const struct request *request,
                                const struct diff *diff)
{
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    switch (request->format) {
    case DIFF_JSON:
        TRY(diff_write_json(&page.text, diff));
        break;
    case DIFF_MARKDOWN:
        TRY(diff_write_markdown(&page.text, diff, request->limit));
        break;
    case DIFF_FOLDED:
        TRY(folded_write_diff(diff, &(struct format_output){output.fd, output.name}));
        break;
    case DIFF_SVG:
        TRY(flame_render_diff(&page.text, diff, settings->title));
        break;
    case DIFF_HTML:
        TRY(make_page(settings, diff, &page.text));
        break;
    default:
        TRY(diff_draw(&page, diff, request->limit));
    }
    return output_deliver(&output, &page.text);
}

static bool outputs_are_one(void)
{
    struct stat out, error;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 && out.st_dev == error.st_dev &&
           out.st_ino == error.st_ino;
}

/* A log should say why a job failed, also when the result went elsewhere. Folded stacks have no room for notes. */
static struct error *tell_the_rest(const struct diff_settings *settings, const struct request *request,
                                   const struct diff *diff)
{
    CLEANUP(diff_words_deinit) struct diff_words words = {0};
    TRY(diff_words_init(&words, diff, escape_terminal));
    struct text note, notes = buffer_text(&words.notes);
    while (request->format == DIFF_FOLDED && diff_next_note(&notes, &note))
        command_note("%.*s", (int)note.length, note.bytes);
    bool is_said = request->format == DIFF_TEXT && !settings->output && !settings->view && outputs_are_one();
    if (diff_verdict(diff) >= VERDICT_UNPROVEN && !is_said)
        command_note("%s", buffer_string(&words.verdict));
    return NULL;
}

static struct error *check_table(const struct diff_settings *settings, enum diff_format format, bool *is_wakeups_ret)
{
    *is_wakeups_ret = settings->table && strcmp(settings->table, "wakeups") == 0;
    if (settings->table && !*is_wakeups_ret && strcmp(settings->table, "functions") != 0)
        return error_new("--table: '%s' is neither 'functions' nor 'wakeups'", settings->table);
    if (!*is_wakeups_ret)
        return settings->by ? error_new("--by goes with --table wakeups") : NULL;
    if (settings->by && strcmp(settings->by, "process") != 0 && strcmp(settings->by, "thread") != 0)
        return error_new("--by: '%s' is not one of process, thread", settings->by);
    if (settings->normalize || settings->per || settings->fail_above || settings->sample_weight)
        return error_new("--normalize, --per, --fail-above and --sample-weight are for costs, not for --table wakeups");
    return format > DIFF_MARKDOWN || settings->view ? error_new("--table wakeups is text, json or markdown") : NULL;
}

static struct error *compare_wakeups(struct diff_settings *settings, const struct request *request,
                                     const struct string_list *paths, size_t base_count)
{
    if (paths->strings.count == 1)
        return error_new(DIFF_FILES_ADVICE);
    CLEANUP(wakeup_diff_deinit)
    struct wakeup_diff diff = {.by_process = settings->by && strcmp(settings->by, "process") == 0,
                               .alpha = request->options.alpha};
    for (size_t i = 0; i < paths->strings.count; i++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
        const char *source = input_name(paths->strings.items[i]);
        TRY(reading_load(&settings->reading, 1, &paths->strings.items[i], &profile));
        enum side side = i < base_count ? SIDE_BASE : SIDE_NEW;
        TRY(error_wrap(wakeup_diff_add(&diff, profile, &settings->reading.selection, side, source), "%s", source));
    }
    TRY(wakeup_diff_finish(&diff));

    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (request->format == DIFF_TEXT)
        wakeup_diff_draw(&page, &diff, request->limit);
    else
        (request->format == DIFF_JSON ? wakeup_diff_write_json : wakeup_diff_write_markdown)(&page.text, &diff,
                                                                                             request->limit);
    return output_deliver(&output, &page.text);
}

static struct error *compare(struct diff_settings *settings, size_t count, char **operands, enum diff_verdict *ret)
{
    struct request request;
    CLEANUP(vector_deinit) struct string_list paths = {0};
    CLEANUP(diff_inputs_deinit) struct diff_inputs inputs = {0};
    CLEANUP(diff_deinit) struct diff diff = {0};
    TRY(read_request(settings, &request));
    TRY(list_paths(&settings->versus, count, operands, &paths));
    size_t base_count = settings->versus.given ? settings->versus.operands_before : 1;
    bool is_wakeups;
    TRY(check_table(settings, request.format, &is_wakeups));
    if (is_wakeups)
        return compare_wakeups(settings, &request, &paths, base_count);
    TRY(count == 1 ? diff_inputs_load_columns(&inputs, &settings->reading, &paths)
                   : diff_inputs_load(&inputs, &settings->reading, &paths, base_count, settings->normalize));
    if (settings->per)
        TRY(diff_inputs_set_work(&inputs, settings->per));
    if (settings->fail_above)
        TRY(refuse_empty(&inputs));
    TRY(diff_init(&diff, inputs.runs.items, inputs.runs.count, &request.options));
    TRY(diff_check_scales(&diff));
    *ret = diff_verdict(&diff);
    TRY(settings->view ? make_page(settings, &diff, NULL) : write_diff(settings, &request, &diff));
    return tell_the_rest(settings, &request, &diff);
}

static int run_diff(void *settings, size_t operand_count, char **operands)
{
    enum diff_verdict verdict = VERDICT_NO_LIMIT;
    int status = output_status(compare(settings, operand_count, operands, &verdict));
    if (status != STATUS_DONE || verdict == VERDICT_UNJUDGED)
        return STATUS_ERROR;
    return verdict == VERDICT_FAILED ? STATUS_FINDING : STATUS_DONE;
}

#define FIELD(name) offsetof(struct diff_settings, name)

static const struct command_option comparing_options[] = {
    {"versus", 0, OPTION_MARK, FIELD(versus), NULL, "the files before it are runs of the base, the rest new ones"},
    {"table", 0, OPTION_STRING, FIELD(table), "NAME", "functions (the default), or wakeups: the waits for a CPU",
     "functions, wakeups"},
    {"by", 0, OPTION_STRING, FIELD(by), "WHAT", "split wakeups by the name of the thread (the default) or process",
     "thread, process"},
    {"normalize", 0, OPTION_FLAG, FIELD(normalize), NULL, "compare shares of the total"},
    {"per", 0, OPTION_STRING, FIELD(per), "N,M", "compare cost per unit of work; a number for each side or file"},
    {"fail-above", 0, OPTION_STRING, FIELD(fail_above), "PERCENT",
     "exit 1 if the total or a self cost grew by more than this much of the base's total, and beyond noise"},
    {"alpha", 0, OPTION_STRING, FIELD(alpha), "CHANCE", "of any false finding; 0.05 by default"},
    {"sample-weight", 0, OPTION_STRING, FIELD(sample_weight), "N", "what one sample adds to a folded file's values"},
    {0},
};

static const struct command_option writing_options[] = {
    {"format", 'f', OPTION_STRING, FIELD(format), "FORMAT", FORMAT_NAMES "; without it, the name of OUT decides",
     FORMAT_NAMES},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"view", 0, OPTION_FLAG, FIELD(view), NULL, "explore the comparison in the browser"},
    {"limit", 'n', OPTION_STRING, FIELD(limit), "N", "up to N rows of each table; 0 for all"},
    {"title", 0, OPTION_STRING, FIELD(title), "TEXT", "the title of a flame graph or page"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare profiles, telling a regression from noise",
    .usage = "BASE NEW [OPTIONS], or BASE... --versus NEW... [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell diff profile.dwell.old profile.dwell\n"
                "dwell diff base.dwell new.dwell --view\n"
                "dwell diff base.dwell new.dwell -o changes.svg\n"
                "dwell diff base.dwell new.dwell --metric cpu --per 120000,95000\n"
                "dwell diff default.dwell lavd.dwell --table wakeups\n"
                "dwell diff base-*.dwell --versus new-*.dwell --fail-above 5% -f markdown\n",
    .groups = (const struct option_group[]){{"Comparing", comparing_options},
                                            {"Writing", writing_options},
                                            {"Serving, with --view", browser_options, FIELD(browser)},
                                            {READING_TITLE, reading_options, FIELD(reading)},
                                            {0}},
    .settings_bytes = sizeof(struct diff_settings),
    .run = run_diff,
};
