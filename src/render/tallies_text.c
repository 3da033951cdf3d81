#include <inttypes.h>
#include <stdio.h>

#include "render/cells.h"
#include "render/tallies.h"

enum {
    MAX_CELLS = 5,
    GROUP_ROWS = 10,
    CALL_NAME_COLUMNS = 20,
    FAILURE_COLUMNS = 24, /* the least that is worth filling */
};

struct cells {
    struct quantity at[MAX_CELLS];
};

static const struct topic_words {
    const char *titles[MAX_CELLS], *subject, *nothing;
} topic_words[] = {
    [TOPIC_SYSCALLS] = {{"calls", "errors", "total", "mean", "longest"}, "system call", "system calls"},
    [TOPIC_FILES] = {{"read", "reads", "written", "writes"}, "file", "reads or writes"},
    [TOPIC_MIGRATIONS] = {{"migrations"}, "CPUs", "migrations"},
};

struct drawing {
    struct page *page;
    const struct tally_table *table;
    const struct topic_words *words;
    int columns[MAX_CELLS];
};

struct quantity failure_name(uint32_t code)
{
    const uint32_t enotsupp = 524; /* the kernel's own, but programs do see it */
    const char *known = code == enotsupp ? "ENOTSUPP" : strerrorname_np((int)code);
    struct quantity name;
    if (known)
        snprintf(name.text, sizeof(name.text), "%s", known);
    else
        snprintf(name.text, sizeof(name.text), "errno %" PRIu32, code);
    return name;
}

static struct quantity count_or_blank(uint64_t count)
{
    return count ? quantity_count((double)count) : (struct quantity){0};
}

static struct quantity size_or_blank(uint64_t bytes, uint64_t calls)
{
    return calls ? quantity_size((double)bytes) : (struct quantity){0};
}

static struct cells cells_of(enum tally_topic topic, const struct tally_sums *sums)
{
    if (topic == TOPIC_FILES)
        return (struct cells){{size_or_blank(sums->read_bytes, sums->reads), count_or_blank(sums->reads),
                               size_or_blank(sums->written_bytes, sums->writes), count_or_blank(sums->writes)}};
    struct cells cells = {{count_or_blank(sums->count), count_or_blank(sums->errors)}};
    if (sums->total_ns && sums->count) {
        cells.at[2] = quantity_duration((double)sums->total_ns);
        cells.at[3] = quantity_duration((double)(uint64_t)(sums->total_ns / sums->count));
        cells.at[4] = quantity_duration((double)sums->longest_ns);
    }
    return cells;
}

static void widen(struct drawing *drawing, const struct tally_sums *sums)
{
    struct cells cells = cells_of(drawing->table->query.topic, sums);
    for (size_t i = 0; i < MAX_CELLS; i++)
        drawing->columns[i] = MAX(drawing->columns[i], (int)strlen(cells.at[i].text));
}

/* A narrow page keeps the names, and loses the last two columns of times. */
static size_t cell_count(const struct drawing *drawing)
{
    if (drawing->table->query.topic == TOPIC_SYSCALLS && page_width(drawing->page) < NARROW_PAGE_COLUMNS)
        return MAX_CELLS - 2;
    size_t count = 0;
    while (count < MAX_CELLS && drawing->words->titles[count])
        count++;
    return count;
}

static void draw_titles(struct drawing *drawing)
{
    VECTOR_EACH(group, &drawing->table->groups)
        widen(drawing, &group->sums);
    VECTOR_EACH(row, &drawing->table->rows)
        widen(drawing, &row->sums);
    for (size_t i = 0; i < cell_count(drawing); i++) {
        drawing->columns[i] = MAX(drawing->columns[i], (int)strlen(drawing->words->titles[i]));
        page_printf(drawing->page, STYLE_FAINT, "%*s  ", drawing->columns[i], drawing->words->titles[i]);
    }
    page_printf(drawing->page, STYLE_FAINT, "%s", drawing->words->subject);
    page_end_line(drawing->page);
}

static void draw_cells(const struct drawing *drawing, enum style style, const struct tally_sums *sums)
{
    struct cells cells = cells_of(drawing->table->query.topic, sums);
    for (size_t i = 0; i < cell_count(drawing); i++)
        page_printf(drawing->page, style, "%*s  ", drawing->columns[i], cells.at[i].text);
}

static void draw_failures(const struct drawing *drawing, const struct tally_row *row, size_t name_column)
{
    struct page *page = drawing->page;
    CLEANUP(buffer_deinit) struct buffer list = {0};
    for (size_t i = row->first_failure; i < row->first_failure + row->failure_count; i++) {
        const struct tally_failure *failure = &drawing->table->failures.items[i];
        buffer_printf(&list, "%s%s %s", list.length ? ", " : "", quantity_count((double)failure->count).text,
                      failure_name(failure->code).text);
    }
    if (row->sums.interrupted)
        buffer_printf(&list, "%s%s interrupted", list.length ? ", " : "", count_or_blank(row->sums.interrupted).text);
    if (!list.length)
        return;
    bool has_room = page_width(page) >= name_column + CALL_NAME_COLUMNS + FAILURE_COLUMNS;
    page_pad(page, MAX(page->column + 2, has_room ? name_column + CALL_NAME_COLUMNS : 0));
    page_wrap(page, STYLE_WARNING, has_room ? page->column : name_column + 2, "%s", buffer_string(&list));
}

static void draw_row(const struct drawing *drawing, const struct tally_row *row)
{
    struct page *page = drawing->page;
    draw_cells(drawing, STYLE_PLAIN, &row->sums);
    page_pad(page, page->column + (drawing->table->query.split ? 2 : 0));
    size_t name_column = page->column;
    if (drawing->table->query.topic == TOPIC_MIGRATIONS)
        page_printf(page, STYLE_PLAIN, "%" PRIu32 " %s %" PRIu32, row->from_cpu, page_sign(page, "→", "->"),
                    row->to_cpu);
    else
        page_fit_line(page, STYLE_PLAIN, row->name);
    draw_failures(drawing, row, name_column);
    page_end_line(page);
}

static void draw_task(const struct drawing *drawing, const struct tally_group *group)
{
    const struct profile *profile = drawing->table->profile;
    const struct profile_thread *task = &group->task;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    if (drawing->table->query.split == SPLIT_BY_THREAD && task->tid != task->pid)
        buffer_printf(&name, "%s (tid %" PRIu32 ") in ", profile_string(profile, task->thread_name), task->tid);
    buffer_printf(&name, "%s (pid %" PRIu32 ")", profile_string(profile, task->process_name), task->pid);
    draw_cells(drawing, STYLE_STRONG, &group->sums);
    page_fit_line(drawing->page, STYLE_STRONG, buffer_text(&name));
    page_end_line(drawing->page);
}

static void draw_rest(const struct drawing *drawing, size_t count, size_t indent)
{
    if (!count)
        return;
    draw_cells(drawing, STYLE_PLAIN, &(struct tally_sums){0});
    page_pad(drawing->page, drawing->page->column + indent);
    page_printf(drawing->page, STYLE_FAINT, "and %s more", quantity_count((double)count).text);
    page_end_line(drawing->page);
}

static void draw_group(const struct drawing *drawing, const struct tally_group *group, size_t limit)
{
    bool split = drawing->table->query.split;
    size_t count = MIN(group->row_count, limit ? limit : split ? GROUP_ROWS : SIZE_MAX);
    if (split)
        draw_task(drawing, group);
    for (size_t i = 0; i < count; i++)
        draw_row(drawing, &drawing->table->rows.items[group->first_row + i]);
    draw_rest(drawing, group->row_count - count, split ? 2 : 0);
}

static void draw_summary(struct page *page, const struct tally_table *table)
{
    const struct tally_sums *sums = &table->sums;
    struct quantity count = quantity_count((double)sums->count);
    struct quantity duration = quantity_duration((double)table->profile->info.duration_ns);
    if (!sums->count)
        page_wrap(page, STYLE_PLAIN, 0, "no %s in %s", topic_words[table->query.topic].nothing, duration.text);
    else if (table->query.topic == TOPIC_SYSCALLS)
        page_wrap(page, STYLE_PLAIN, 0, "%s system call%s in %s, of which %s failed; threads spent %s inside them",
                  count.text, plural(sums->count), duration.text, quantity_count((double)sums->errors).text,
                  quantity_duration((double)sums->total_ns).text);
    else if (table->query.topic == TOPIC_FILES)
        page_wrap(page, STYLE_PLAIN, 0, "%s read and %s written in %s", quantity_size((double)sums->read_bytes).text,
                  quantity_size((double)sums->written_bytes).text, duration.text);
    else
        page_wrap(page, STYLE_PLAIN, 0, "%s migration%s in %s", count.text, plural(sums->count), duration.text);
    page_end_line(page);
}

static void draw_caveats(struct page *page, const struct tally_table *table)
{
    const struct profile_info *info = &table->profile->info;
    uint64_t lost = info->counters[COUNTER_LOST_TALLIES], threads = info->counters[COUNTER_LOST_THREADS];
    if (!info->complete)
        CAVEAT(page, "The end of the recording is missing.");
    if (lost)
        CAVEAT(page, "%s event%s could not be counted: totals may be too low.", count_or_blank(lost).text,
               plural(lost));
    if (threads)
        CAVEAT(page, "%s thread%s could not be followed: totals are too low.", count_or_blank(threads).text,
               plural(threads));
    if (table->has_unseen_transfers)
        CAVEAT(page, "Bytes that io_uring, io_submit or 32-bit calls have moved are not counted.");
}

void tallies_draw(struct page *page, const struct tally_table *table, size_t limit)
{
    draw_summary(page, table);
    draw_caveats(page, table);
    if (!table->groups.count)
        return;

    struct drawing drawing = {page, table, &topic_words[table->query.topic]};
    size_t count = MIN(table->groups.count, limit ? limit : SIZE_MAX);
    page_end_line(page);
    draw_titles(&drawing);
    for (size_t i = 0; i < count; i++)
        draw_group(&drawing, &table->groups.items[i], limit);
    draw_rest(&drawing, table->groups.count - count, 0);
}
