#include "service/store/series.h"

#include "base/cursor.h"
#include "base/protobuf.h"
#include "service/refusal.h"

enum {
    MAX_LABEL_BYTES = 64 * KIB,
    PAGE_BYTES = 64 * KIB,
};

size_t series_label_bytes(const struct label_set *labels)
{
    size_t bytes = 0;
    VECTOR_EACH(pair, &labels->pairs)
        bytes += strlen(pair->name) + strlen(pair->value);
    return bytes;
}

struct error *series_check_labels(const struct label_set *labels)
{
    if (series_label_bytes(labels) > MAX_LABEL_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "the labels of a series pass the limit of %d bytes", MAX_LABEL_BYTES);
    return NULL;
}

static struct error *encode(const struct label_set *labels, struct buffer *bytes)
{
    buffer_clear(bytes);
    VECTOR_EACH(pair, &labels->pairs) {
        buffer_append(bytes, pair->name, strlen(pair->name) + 1);
        buffer_append(bytes, pair->value, strlen(pair->value) + 1);
    }
    TRY_ALLOC(!bytes->failed);
    return NULL;
}

struct error *series_find(struct database *database, const struct label_set *labels, struct buffer *scratch,
                          uint64_t *ret)
{
    TRY(encode(labels, scratch));
    return database_get(database, SQL_BLOB("SELECT id FROM series WHERE labels = ?", buffer_text(scratch)), ret, 1);
}

struct error *series_add(struct database *database, const struct label_set *labels, struct buffer *scratch,
                         uint64_t *ret)
{
    TRY(encode(labels, scratch));
    TRY(database_run(database, SQL_BLOB("INSERT INTO series (labels) VALUES (?)", buffer_text(scratch))));
    *ret = database_last_id(database);
    return NULL;
}

void series_walk_deinit(struct series_walk *walk)
{
    vector_deinit(&walk->labels.pairs);
    buffer_deinit(&walk->page);
}

/* For each of the next series, its id, the length of its labels, and those. */
static struct error *read_page(struct series_walk *walk, struct database *database)
{
    buffer_clear(&walk->page);
    walk->offset = 0;
    CLEANUP(rows_deinit)
    struct rows rows =
        database_select(database, SQL("SELECT id, labels FROM series WHERE id > ? ORDER BY id", walk->id));
    while (walk->page.length < PAGE_BYTES && rows_next(&rows)) {
        struct text labels = rows_blob(&rows, 1);
        proto_put_varint(&walk->page, rows_number(&rows, 0));
        proto_put_varint(&walk->page, labels.length);
        buffer_append(&walk->page, labels.bytes, labels.length);
        TRY_ALLOC(!walk->page.failed);
    }
    return rows_finish(&rows);
}

struct error *series_walk_next(struct series_walk *walk, struct database *database)
{
    if (walk->offset == walk->page.length)
        TRY(read_page(walk, database));
    struct cursor rest = cursor_of(buffer_string(&walk->page) + walk->offset, walk->page.length - walk->offset);
    if (!(walk->id = cursor_uleb(&rest)))
        return NULL;
    struct cursor labels = cursor_split(&rest, cursor_uleb(&rest));
    walk->offset = walk->page.length - cursor_left(&rest);
    walk->labels.pairs.count = 0;
    while (cursor_left(&labels)) {
        struct text name = cursor_string(&labels), value = cursor_string(&labels);
        TRY_ALLOC(VECTOR_PUSH(&walk->labels.pairs, (struct label_pair){(char *)name.bytes, (char *)value.bytes}));
    }
    return labels.failed ? error_damaged("the labels of a series are malformed") : NULL;
}
