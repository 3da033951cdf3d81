/* Each listing is of names, and for each of them some others: a service and its metrics, a label and its values. */
#include "render/json.h"
#include "service/profile_type.h"
#include "service/query/tables.h"

enum {
    MAX_NAME_COLUMNS = 56,
    MAX_SHOWN = 8, /* of a name's others, in a table */
};

struct row {
    struct text name, other;
};

struct rows {
    VECTOR(struct row) rows;
};

static const struct {
    const char *title, *other_title, *key, *other_key;
} wordings[] = {
    [LISTING_SERVICES] = {"Service", "Metrics", "services", "metrics"},
    [LISTING_TYPES] = {"Profile type", "Metric", "types", "metrics"},
    [LISTING_LABELS] = {"Label", "Values", "labels", "values"},
    [LISTING_VALUES] = {"Value", "Metrics", "values", "metrics"},
};

static int in_order(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    return text_compare(left->name, right->name) ?: text_compare(left->other, right->other);
}

/* With a `label`, its value and the metric; otherwise each label that is not Pyroscope's own, and its value. */
static struct error *add_rows(struct rows *rows, const struct label_set *labels, const char *label)
{
    if (!label) {
        VECTOR_EACH(pair, &labels->pairs) {
            if (!string_starts_with(pair->name, "__"))
                TRY_ALLOC(VECTOR_PUSH(&rows->rows, (struct row){text_of(pair->name), text_of(pair->value)}));
        }
        return NULL;
    }
    struct profile_type type;
    struct text value = text_of(label_set_get(labels, label)), id = text_of(label_set_get(labels, LABEL_PROFILE_TYPE));
    CLEANUP(error_free_pointer) struct error *error = profile_type_parse(id, &type);
    if (value.length)
        TRY_ALLOC(VECTOR_PUSH(&rows->rows, (struct row){value, error ? id : profile_type_metric(&type)}));
    return NULL;
}

static void sort_rows(struct rows *rows)
{
    VECTOR_SORT(&rows->rows, in_order);
    size_t count = 0;
    VECTOR_EACH(row, &rows->rows) {
        if (!count || in_order(&rows->rows.items[count - 1], row) != 0)
            rows->rows.items[count++] = *row;
    }
    rows->rows.count = count;
}

static size_t end_of_name(const struct rows *rows, size_t first)
{
    size_t end = first;
    while (end < rows->rows.count && text_equal(rows->rows.items[end].name, rows->rows.items[first].name))
        end++;
    return end;
}

static void write_rows(struct buffer *buffer, const struct rows *rows, enum listing listing)
{
    struct json json = {.buffer = buffer};
    json_open_object(&json, NULL);
    json_open_array(&json, wordings[listing].key);
    for (size_t at = 0; at < rows->rows.count;) {
        json_open_object(&json, NULL);
        json_text(&json, "name", rows->rows.items[at].name);
        json_open_array(&json, wordings[listing].other_key);
        for (size_t end = end_of_name(rows, at); at < end; at++)
            json_text(&json, NULL, rows->rows.items[at].other);
        json_close_array(&json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}

static void draw_rows(struct page *page, const struct rows *rows, enum listing listing)
{
    size_t width = strlen(wordings[listing].title);
    VECTOR_EACH(row, &rows->rows) {
        size_t columns = page_measure(page, row->name);
        width = MAX(width, MIN(columns, MAX_NAME_COLUMNS));
    }
    page_printf(page, STYLE_STRONG, "%-*s  %s", (int)width, wordings[listing].title, wordings[listing].other_title);
    page_end_line(page);
    for (size_t first = 0, end; first < rows->rows.count; first = end) {
        const struct row *row = &rows->rows.items[first];
        end = end_of_name(rows, first);
        page_printf(page, STYLE_PLAIN, "%.*s", (int)row->name.length, row->name.bytes);
        page_pad(page, width);
        for (size_t i = 0; i < MIN(end - first, MAX_SHOWN); i++)
            page_printf(page, STYLE_PLAIN, "%s%.*s", i ? ", " : "  ", (int)row[i].other.length, row[i].other.bytes);
        if (end - first > MAX_SHOWN)
            page_printf(page, STYLE_FAINT, " and %zu more", end - first - MAX_SHOWN);
        page_end_line(page);
    }
}

struct error *tables_list(struct page *page, struct remote *remote, const struct scope *scope, enum listing listing,
                          const char *label, bool as_json)
{
    const char *const keys[] = {
        [LISTING_SERVICES] = LABEL_SERVICE, [LISTING_TYPES] = LABEL_PROFILE_TYPE, [LISTING_VALUES] = label};
    const char *key = keys[listing];
    CLEANUP(remote_list_deinit) struct remote_list list = {0};
    const char *labels[] = {key, key && strcmp(key, LABEL_PROFILE_TYPE) != 0 ? LABEL_PROFILE_TYPE : NULL, NULL};
    TRY(remote_list_sets(remote, scope, labels, &list));
    if (!list.series.count)
        return fetch_explain_nothing(remote, scope);

    CLEANUP(vector_deinit) struct rows rows = {0};
    VECTOR_EACH(series, &list.series) {
        const char *type = label_set_get(&series->labels, LABEL_PROFILE_TYPE);
        if (!scope->type.length || strcmp(type, buffer_string(&scope->type)) == 0)
            TRY(add_rows(&rows, &series->labels, key));
    }
    if (!rows.rows.count)
        return error_new("%s%s has no %s in that time; --list labels tells which there are",
                         buffer_string(&scope->type), buffer_string(&scope->selector), key ?: "labels");
    sort_rows(&rows);
    if (as_json)
        write_rows(&page->text, &rows, listing);
    else
        draw_rows(page, &rows, listing);
    return NULL;
}
