/* Blocks, resident memory and leaks. web/page/heap.js reads them. */
#include "base/radix.h"
#include "render/heap_tables.h"
#include "render/heap_words.h"
#include "render/site_text.h"
#include "render/viewer.h"

enum {
    ROWS_OF_VERDICT = 20,
    MAX_SHOWN_FRAMES = 6,
};

static void write_frames(struct json *json, const struct sites *sites, uint32_t site)
{
    json_open_array(json, "frames");
    for (size_t i = 0; site && i < MAX_SHOWN_FRAMES; i++, site = site_next_shown(sites, site, false)) {
        const struct site_frame *frame = site_frame(sites, site);
        json_open_object(json, NULL);
        json_shown(json, "name", site_function(sites, site)->name);
        json_boolean(json, "own", frame->own);
        json_shown(json, "file", text_of(path_base_name(profile_string(sites->view->profile, frame->file))));
        json_integer(json, "line", frame->line);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_leaks(struct json *json, const struct leak_table *table)
{
    const struct sited_heap *heap = table->heap;
    json_boolean(json, "tooShort", leak_table_is_too_short(table));
    json_number(json, "leastRate", leak_table_least_rate(table));
    json_integer(json, "teardownNs", table->teardown_ns);
    json_number(json, "teardownBytes", table->torn_down_bytes);
    json_open_object(json, "sums");
    for (enum growth_verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        json_open_object(json, verdict_name(verdict));
        json_integer(json, "rows", table->sums[verdict].rows);
        json_number(json, "bytes", table->sums[verdict].live.value);
        json_number(json, "rate", table->sums[verdict].rate.value);
        json_close_object(json);
    }
    json_close_object(json);
    json_open_array(json, "leaks");
    size_t written[VERDICT_COUNT] = {0};
    VECTOR_EACH(leak, &table->rows) {
        if (written[leak->verdict]++ >= ROWS_OF_VERDICT)
            continue;
        json_open_object(json, NULL);
        json_integer(json, "id", leak->id);
        json_integer(json, "until", (uint64_t)leak->growth.half.until_ns);
        leak_write_numbers(json, table, leak);
        if (heap->several_processes)
            json_shown(json, "process", heap->view.profile->strings.items[leak->place.process]);
        write_frames(json, &heap->sites, leak->place.site);
        json_close_object(json);
    }
    json_close_array(json);
}

static struct error *pack_blocks(struct pack *pack, const struct atlas *atlas, const struct leak_table *table)
{
    CLEANUP(vector_deinit) VECTOR(struct { uint32_t id; }) leaks = {0};
    TRY_ALLOC(VECTOR_RESERVE(&leaks, atlas->blocks.count));
    VECTOR_EACH(block, &atlas->blocks)
        leaks.items[leaks.count++].id = table->block_leaks[block->source];
    PACK_FIELD(pack, "blocks.time", &atlas->blocks, time_ns);
    PACK_FIELD(pack, "blocks.end", &atlas->blocks, end_ns);
    PACK_FIELD(pack, "blocks.bytes", &atlas->blocks, bytes);
    PACK_FIELD(pack, "blocks.anchor", &atlas->blocks, anchor);
    PACK_FIELD(pack, "blocks.fate", &atlas->blocks, fate);
    PACK_FIELD(pack, "blocks.leak", &leaks, id);
    if (!atlas->profile->info.alloc_interval_bytes)
        return NULL;
    PACK_FIELD(pack, "blocks.flags", &atlas->blocks, flags);
    PACK_FIELD(pack, "blocks.bytesVariance", &atlas->blocks, bytes_variance);
    PACK_FIELD(pack, "blocks.callsVariance", &atlas->blocks, calls_variance);
    return NULL;
}

/* Those of the processes that the page has, in order of time. */
static struct error *pack_footprints(struct pack *pack, const struct atlas *atlas, struct time_range range)
{
    CLEANUP(vector_deinit) VECTOR(struct profile_footprint) kept = {0};
    CLEANUP(map_deinit) struct map processes = {0};
    VECTOR_EACH(thread, &atlas->threads)
        TRY_ALLOC(!thread->used || map_put(&processes, thread->pid, thread));
    VECTOR_EACH(footprint, &atlas->profile->footprints) {
        bool is_inside = footprint->time_ns >= range.from_ns && footprint->time_ns < range.until_ns;
        TRY_ALLOC(!is_inside || !map_get(&processes, footprint->pid) || VECTOR_PUSH(&kept, *footprint));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&kept));
    PACK_FIELD(pack, "footprints.time", &kept, time_ns);
    PACK_FIELD(pack, "footprints.bytes", &kept, resident_bytes);
    PACK_FIELD(pack, "footprints.pid", &kept, pid);
    return NULL;
}

struct error *viewer_pack_with_memory(struct pack *pack, const struct view *view)
{
    struct selection selection = view->selection;
    selection.metric = NULL;
    selection.no_idle = false;
    CLEANUP(sited_heap_deinit) struct sited_heap heap = {0};
    CLEANUP(leak_table_deinit) struct leak_table table = {0};
    CLEANUP(atlas_deinit) struct atlas atlas = {0};
    TRY(sited_heap_init(&heap, view->unfolded, &selection));
    TRY(leak_table_init(&table, &heap));
    TRY(atlas_init(&atlas, heap.view.unfolded, &selection));
    CLEANUP(buffer_deinit) struct buffer caveats = {0};
    heap_append_caveats(&caveats, &heap.view);
    TRY_ALLOC(!caveats.failed);

    json_open_object(&pack->about, "memory");
    json_shown(&pack->about, "caveats", buffer_text(&caveats));
    json_integer(&pack->about, "intervalBytes", view->profile->info.alloc_interval_bytes);
    write_leaks(&pack->about, &table);
    json_close_object(&pack->about);
    TRY(pack_blocks(pack, &atlas, &table));
    TRY(pack_footprints(pack, &atlas, view->range));
    return viewer_pack_tables(pack, &atlas);
}
