/* What a JIT compiler has said of its code, and since when. The same address can have had many names. */
#pragma once

#include "runtime/named_code.h"

/* The span within which something happened, on the clock of the events. */
struct time_span {
    uint64_t first_ns, last_ns;
};

struct code_line {
    uint32_t offset, line; /* it holds until the next one's offset */
};

struct code_load {
    uint64_t start, size;
    struct time_span when;
    bool is_timed;          /* by the compiler; otherwise `when` is when dwell saw it written */
    struct named_call call; /* without a function, it says that the code has gone */
    const struct code_line *lines;
    size_t line_count;
};

/* Takes a compiler's name for some code apart. The result points into `name`, or into `scratch`. */
typedef struct named_call name_splitter(struct text name, char scratch[NAMED_TEXT_LIMIT_BYTES]);

struct code_entry;

/* Zeroed but for the first two. */
struct code_table {
    size_t limit_bytes;   /* past this it forgets code that was replaced, and then the oldest */
    name_splitter *split; /* for the readers; may be NULL */
    struct map buckets;
    struct code_entry *oldest, *newest;
    uint64_t added_count;
    uint32_t levels; /* a bit for each that is in use */
    size_t bytes;
    uint64_t whole_since_ns; /* when it last had to forget */
    bool has_forgotten;      /* some code that may still be in use */
};

void code_table_deinit(struct code_table *table);

/* Copies the load, which is later than all before it. One that is empty or absurdly large is ignored. */
MUST_CHECK struct error *code_table_add(struct code_table *table, const struct code_load *load);

/* The latest load that starts at `start`, or NULL. It lasts until the table changes. */
const struct code_load *code_table_latest_at(const struct code_table *table, uint64_t start);

/* Says that the latest load came no sooner than this. */
void code_table_narrow_latest(struct code_table *table, uint64_t first_ns);

enum code_verdict {
    CODE_UNNAMED,
    CODE_NAMED,
    CODE_AMBIGUOUS
};

/* What was at `address` throughout `when`. The call's texts last until the table changes. */
enum code_verdict code_table_find(const struct code_table *table, uint64_t address, struct time_span when,
                                  struct named_call *ret);

/* The name as the table's readers are to store it. */
static inline struct named_call code_table_split(const struct code_table *table, struct text name,
                                                 char scratch[NAMED_TEXT_LIMIT_BYTES])
{
    return table->split ? table->split(name, scratch) : (struct named_call){.function = name};
}
