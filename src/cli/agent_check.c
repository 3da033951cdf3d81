#include "cli/agent_check.h"

#include "cli/command.h"
#include "cli/output.h"
#include "render/json.h"
#include "render/page.h"
#include "render/quantity.h"

enum {
    PID_COLUMNS = 9,
    NAME_COLUMNS = 16
};

/* One profiler's choice of one process. */
struct entry {
    size_t profiler;
    uint32_t pid;
    char *executable;
    struct label_set labels;
};

struct census {
    const struct config *config;
    VECTOR(struct entry) entries;
    struct error *failure; /* the first that kept a process out */
};

static void census_deinit(struct census *census)
{
    VECTOR_EACH(entry, &census->entries) {
        free(entry->executable);
        label_set_deinit(&entry->labels);
    }
    vector_deinit(&census->entries);
    error_free(census->failure);
}

static struct error *add_process(void *context, uint32_t pid, const char *executable,
                                 const struct config_choices *choices)
{
    struct census *census = context;
    if (choices->failure && !census->failure)
        census->failure = error_new("%s", choices->failure->message);
    VECTOR_EACH(choice, &choices->choices) {
        TRY_ALLOC(VECTOR_PUSH(&census->entries, (struct entry){choice->profiler, pid}));
        struct entry *entry = &census->entries.items[census->entries.count - 1];
        TRY_ALLOC(entry->executable = strdup(executable));
        TRY(label_set_put_all(&entry->labels, &choice->labels));
    }
    return NULL;
}

static const char *protocol_name(const struct endpoint *endpoint)
{
    return endpoint->protocol == PROTOCOL_OTLP ? "otlp" : "connect";
}

static void write_labels(struct json *json, const char *key, const struct label_set *labels)
{
    json_open_object(json, key);
    VECTOR_EACH(pair, &labels->pairs)
        json_string(json, pair->name, pair->value);
    json_close_object(json);
}

static void write_endpoints(struct json *json, const struct config *config, const struct config_profiler *profiler)
{
    CLEANUP(buffer_deinit) struct buffer url = {0};
    json_open_array(json, "endpoints");
    VECTOR_EACH(index, &profiler->writers) {
        const struct config_writer *writer = &config->writers.items[*index];
        VECTOR_EACH(endpoint, &writer->endpoints) {
            buffer_clear(&url);
            endpoint_describe(&url, endpoint);
            json_open_object(json, NULL);
            json_string(json, "writer", writer->name);
            json_text(json, "url", buffer_text(&url));
            json_string(json, "protocol", protocol_name(endpoint));
            write_labels(json, "external_labels", &writer->external_labels);
            json_close_object(json);
        }
    }
    json_close_array(json);
    json->buffer->failed |= url.failed;
}

static void write_processes(struct json *json, const struct census *census, size_t profiler)
{
    json_open_array(json, "processes");
    VECTOR_EACH(entry, &census->entries) {
        if (entry->profiler != profiler)
            continue;
        json_open_object(json, NULL);
        json_integer(json, "pid", entry->pid);
        json_string(json, "executable", entry->executable);
        write_labels(json, "labels", &entry->labels);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_census(struct buffer *buffer, const struct census *census)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_open_array(&json, "profilers");
    VECTOR_EACH(profiler, &census->config->profilers) {
        json_open_object(&json, NULL);
        json_string(&json, "name", profiler->name);
        json_integer(&json, "frequency_hz", profiler->frequency_hz);
        json_integer(&json, "interval_ns", profiler->interval_ns);
        json_boolean(&json, "waits", profiler->waits);
        write_endpoints(&json, census->config, profiler);
        write_processes(&json, census, (size_t)(profiler - census->config->profilers.items));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}

static void draw_labels(struct page *page, const struct label_set *labels)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    label_set_describe(&text, labels);
    page_printf(page, STYLE_PLAIN, "%s", buffer_string(&text));
    page->text.failed |= text.failed;
}

static void draw_writer(struct page *page, const struct config_writer *writer)
{
    VECTOR_EACH(endpoint, &writer->endpoints) {
        CLEANUP(buffer_deinit) struct buffer url = {0};
        endpoint_describe(&url, endpoint);
        page_printf(page, STYLE_PLAIN, "  to %s%s", buffer_string(&url),
                    endpoint->protocol == PROTOCOL_OTLP ? " by OTLP" : "");
        if (writer->external_labels.pairs.count) {
            page_printf(page, STYLE_PLAIN, ", adding ");
            draw_labels(page, &writer->external_labels);
        }
        page_end_line(page);
    }
}

static void draw_profiler(struct page *page, const struct census *census, size_t index)
{
    const struct config_profiler *profiler = &census->config->profilers.items[index];
    page_printf(page, STYLE_STRONG, "%s", profiler->name);
    page_printf(page, STYLE_PLAIN, ": CPU time at %u Hz%s, sent every %s", profiler->frequency_hz,
                profiler->waits ? " and waits" : "", quantity_duration((double)profiler->interval_ns).text);
    page_end_line(page);
    VECTOR_EACH(writer, &profiler->writers)
        draw_writer(page, &census->config->writers.items[*writer]);

    size_t count = 0;
    VECTOR_EACH(entry, &census->entries) {
        if (entry->profiler != index)
            continue;
        if (!count++) {
            page_printf(page, STYLE_FAINT, "%*s  %-*s  labels", PID_COLUMNS, "pid", NAME_COLUMNS, "process");
            page_end_line(page);
        }
        page_printf(page, STYLE_PLAIN, "%*u  %s  ", PID_COLUMNS, entry->pid, path_base_name(entry->executable));
        page_pad(page, PID_COLUMNS + NAME_COLUMNS + 4);
        draw_labels(page, &entry->labels);
        page_end_line(page);
    }
    page_printf(page, count ? STYLE_PLAIN : STYLE_WARNING, "  %zu running process%s would be profiled", count,
                count == 1 ? "" : "es");
    page_end_line(page);
}

static void draw_census(struct page *page, const struct census *census)
{
    for (size_t profiler = 0; profiler < census->config->profilers.count; profiler++) {
        if (profiler)
            page_end_line(page);
        draw_profiler(page, census, profiler);
    }
}

struct error *agent_check(struct config *config, bool json)
{
    CLEANUP(census_deinit) struct census census = {config};
    TRY(config_list(config, add_process, &census));
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (json)
        write_census(&page.text, &census);
    else
        draw_census(&page, &census);
    TRY(output_deliver(&output, &page.text));
    if (census.failure)
        command_note("%s", census.failure->message);
    if (geteuid() != 0)
        command_note("without root, other users' processes cannot be read, and so may be missing here");
    return NULL;
}
