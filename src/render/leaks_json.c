#include "render/heap_cells.h"
#include "render/heap_tables.h"

const char *verdict_name(enum growth_verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {
        [VERDICT_GROWING] = "growing", [VERDICT_UNSURE] = "unsure",     [VERDICT_KEPT] = "kept",
        [VERDICT_CHURN] = "churn",     [VERDICT_UNTRIED] = "too_brief",
    };
    return names[verdict];
}

void leak_write_numbers(struct json *json, const struct leak_table *table, const struct leak *leak)
{
    const struct growth *growth = &leak->growth;
    json_string(json, "verdict", verdict_name(leak->verdict));
    heap_write_estimate(json, table->heap, "bytes", growth->live);
    heap_write_estimate(json, table->heap, "blocks", growth->live_blocks);
    json_number(json, "teardown_bytes", leak->torn_down_bytes);
    json_integer(json, "samples", growth->samples);
    if (leak->verdict != VERDICT_UNTRIED) {
        heap_write_estimate(json, table->heap, "bytes_per_second", growth_rate(growth));
        json_number(json, "sigmas", round(10 * growth_sigmas(growth)) / 10);
    }
    json_number(json, "mean_age_ns", growth_age_ns(growth));
    json_integer(json, "oldest_ns", growth->oldest_ns);
    json_integer(json, "stacks", leak->stacks);
    json_open_array(json, "levels");
    for (size_t step = 0; step <= GROWTH_STEPS; step++)
        json_number(json, NULL, growth->levels[step]);
    json_close_array(json);
}

void leaks_write(struct json *json, const struct leak_table *table, size_t limit)
{
    json_open_object(json, NULL);
    heap_write_recording(json, table->heap);
    json_integer(json, "span_ns", table->span_ns);
    json_integer(json, "teardown_ns", table->teardown_ns);
    json_number(json, "teardown_bytes", table->torn_down_bytes);
    json_boolean(json, "too_short", leak_table_is_too_short(table));
    json_number(json, "least_bytes_per_second", leak_table_least_rate(table));
    heap_write_estimate(json, table->heap, "bytes", table->live);
    json_number(json, "unknown_bytes",
                heap_unknown_bytes(table->heap->view.profile, table->heap->view.selected_blocks));
    json_open_array(json, "rows");
    size_t written[VERDICT_COUNT] = {0};
    VECTOR_EACH(leak, &table->rows) {
        if (written[leak->verdict]++ >= limit)
            continue;
        json_open_object(json, NULL);
        leak_write_numbers(json, table, leak);
        heap_write_place(json, table->heap, leak->place);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}
