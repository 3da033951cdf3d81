/*
 * Loads overlap, come in any order and have any size. Each goes to the level whose cells are at least as large as it
 * is, under the cell where it starts, so an address is looked for in two cells of each level.
 */
#include "runtime/jit/code_table.h"

enum {
    FIRST_CELL_BITS = 8,
    BITS_PER_LEVEL = 3,
    LEVEL_COUNT = 9,    /* up to 4 GiB */
    MAX_LOOKS = 1 << 12 /* at entries, for one address */
};

struct code_entry {
    struct code_entry *next_in_cell; /* an older one */
    struct code_entry *newer;
    uint64_t number;
    size_t bytes;
    bool is_replaced;
    struct code_load load;
    struct code_line lines[]; /* and then the texts */
};

static unsigned cell_bits(unsigned level)
{
    return FIRST_CELL_BITS + BITS_PER_LEVEL * level;
}

static uint64_t cell_key(unsigned level, uint64_t address)
{
    return (address >> cell_bits(level)) * LEVEL_COUNT + level;
}

static unsigned level_of(uint64_t size)
{
    unsigned level = 0;
    while (level < LEVEL_COUNT && size > UINT64_C(1) << cell_bits(level))
        level++;
    return level;
}

void code_table_deinit(struct code_table *table)
{
    for (struct code_entry *entry = table->oldest, *next; entry; entry = next) {
        next = entry->newer;
        free(entry);
    }
    map_deinit(&table->buckets);
}

/* Goes through the entries that cover an address, newest first. */
struct covering {
    uint64_t address;
    struct code_entry *heads[2 * LEVEL_COUNT];
    size_t head_count, look_count;
};

static void covering_begin(struct covering *covering, const struct code_table *table, uint64_t address)
{
    covering->address = address;
    covering->head_count = covering->look_count = 0;
    for (uint32_t left = table->levels; left; left &= left - 1) {
        unsigned level = (unsigned)__builtin_ctz(left);
        for (uint64_t back = 0; back < 2; back++) {
            struct code_entry *head = map_get(&table->buckets, cell_key(level, address - (back << cell_bits(level))));
            if (head)
                covering->heads[covering->head_count++] = head;
        }
    }
}

static struct code_entry *covering_next(struct covering *covering)
{
    while (covering->head_count && covering->look_count++ < MAX_LOOKS) {
        size_t newest = 0;
        for (size_t i = 1; i < covering->head_count; i++)
            newest = covering->heads[i]->number > covering->heads[newest]->number ? i : newest;
        struct code_entry *entry = covering->heads[newest];
        covering->heads[newest] = entry->next_in_cell ? entry->next_in_cell : covering->heads[--covering->head_count];
        if (covering->address - entry->load.start < entry->load.size)
            return entry;
    }
    return NULL;
}

static struct code_entry *newest_at(const struct code_table *table, uint64_t address)
{
    struct covering covering;
    covering_begin(&covering, table, address);
    return covering_next(&covering);
}

/* Frees the entry if there is no memory. */
static bool link_entry(struct code_table *table, struct code_entry *entry)
{
    unsigned level = level_of(entry->load.size);
    uint64_t key = cell_key(level, entry->load.start);
    entry->next_in_cell = map_get(&table->buckets, key);
    entry->newer = NULL;
    if (!map_put(&table->buckets, key, entry)) {
        free(entry);
        return false;
    }
    *(table->newest ? &table->newest->newer : &table->oldest) = entry;
    table->newest = entry;
    table->levels |= 1U << level;
    table->bytes += entry->bytes;
    return true;
}

static struct error *make_room(struct code_table *table)
{
    table->whole_since_ns = table->newest->load.when.last_ns;
    size_t live_bytes = 0;
    for (struct code_entry *entry = table->oldest; entry; entry = entry->newer) {
        const struct code_load *load = &entry->load;
        entry->is_replaced =
            newest_at(table, load->start) != entry && newest_at(table, load->start + load->size - 1) != entry;
        live_bytes += entry->is_replaced ? 0 : entry->bytes;
    }

    struct code_entry *entry = table->oldest;
    map_deinit(&table->buckets);
    table->buckets = (struct map){0};
    table->oldest = table->newest = NULL;
    table->bytes = 0;
    bool has_memory = true;
    for (struct code_entry *next; entry; entry = next) {
        next = entry->newer;
        bool is_too_old = !entry->is_replaced && live_bytes > table->limit_bytes / 4 * 3;
        live_bytes -= is_too_old ? entry->bytes : 0;
        table->has_forgotten |= is_too_old;
        if (entry->is_replaced || is_too_old)
            free(entry);
        else
            has_memory &= link_entry(table, entry);
    }
    TRY_ALLOC(has_memory);
    return NULL;
}

static struct text copy_text(char **into, struct text text)
{
    struct text copy = {*into, text.length};
    if (text.length)
        memcpy(*into, text.bytes, text.length);
    *into += text.length;
    return copy;
}

struct error *code_table_add(struct code_table *table, const struct code_load *load)
{
    if (!load->size || level_of(load->size) == LEVEL_COUNT || load->start > INT64_MAX)
        return NULL;
    /* One byte too many is kept, so that the name is seen to have been cut. */
    struct named_call call = load->call;
    call.function.length = MIN(call.function.length, (size_t)NAMED_TEXT_LIMIT_BYTES + 1);
    call.file.length = MIN(call.file.length, (size_t)NAMED_TEXT_LIMIT_BYTES + 1);
    size_t line_bytes = load->line_count * sizeof(*load->lines);
    size_t bytes = sizeof(struct code_entry) + line_bytes + call.function.length + call.file.length;
    struct code_entry *entry = malloc(bytes);
    TRY_ALLOC(entry);
    *entry = (struct code_entry){.number = ++table->added_count, .bytes = bytes, .load = *load};
    entry->load.lines = line_bytes ? memcpy(entry->lines, load->lines, line_bytes) : NULL;
    char *texts = (char *)&entry->lines[load->line_count];
    entry->load.call.function = copy_text(&texts, call.function);
    entry->load.call.file = copy_text(&texts, call.file);
    TRY_ALLOC(link_entry(table, entry));
    return table->bytes > table->limit_bytes ? make_room(table) : NULL;
}

const struct code_load *code_table_latest_at(const struct code_table *table, uint64_t start)
{
    const struct code_entry *entry = newest_at(table, start);
    return entry && entry->load.start == start ? &entry->load : NULL;
}

void code_table_narrow_latest(struct code_table *table, uint64_t first_ns)
{
    struct time_span *when = table->newest ? &table->newest->load.when : NULL;
    if (when && first_ns <= when->last_ns)
        when->first_ns = MAX(when->first_ns, first_ns);
}

static struct named_call call_at(const struct code_load *load, uint64_t address)
{
    size_t low = 0, high = load->line_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (load->lines[middle].offset <= address - load->start)
            low = middle + 1;
        else
            high = middle;
    }
    struct named_call call = load->call;
    call.line = low ? load->lines[low - 1].line : call.line;
    return call;
}

struct poll {
    enum code_verdict verdict;
    struct named_call call;
};

static void vote(struct poll *poll, struct named_call call)
{
    if (poll->verdict == CODE_UNNAMED)
        *poll = (struct poll){CODE_NAMED, call};
    else if (!text_equal(poll->call.function, call.function) || !text_equal(poll->call.file, call.file))
        poll->verdict = CODE_AMBIGUOUS;
    else if (poll->call.line != call.line)
        poll->call.line = 0;
}

enum code_verdict code_table_find(const struct code_table *table, uint64_t address, struct time_span when,
                                  struct named_call *ret)
{
    struct poll possible = {0}, with_late = {0};
    struct covering covering;
    covering_begin(&covering, table, address);
    const struct code_entry *entry;
    while ((entry = covering_next(&covering))) {
        const struct code_load *load = &entry->load;
        bool is_late = load->when.first_ns > when.last_ns;
        if (!is_late)
            vote(&possible, call_at(load, address));
        if (!is_late || !load->is_timed)
            vote(&with_late, call_at(load, address));
        if (load->when.last_ns <= when.first_ns)
            break;
    }
    /* With nothing known to be there, a late line is believed, unless the right one may have been forgotten. */
    if (!entry && (covering.head_count || (with_late.verdict && when.first_ns < table->whole_since_ns)))
        return CODE_AMBIGUOUS;
    struct poll poll = entry ? possible : with_late;
    *ret = poll.call;
    return poll.verdict == CODE_NAMED && !poll.call.function.length ? CODE_UNNAMED : poll.verdict;
}
