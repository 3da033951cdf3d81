#include "analysis/tallies.h"

#include "analysis/filter.h"

/* The kernel's own results for a call that a signal has cut short. No program sees them. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

struct entry {
    struct profile_thread task;
    const struct profile_tally *tally;
};

struct entries {
    VECTOR(struct entry) all;
};

const char *tally_obstacle(const struct selection *selection)
{
    if (selection->by_time)
        return "--time cannot apply: this table's totals are for the whole recording";
    if (selection->focus || selection->ignore)
        return "--focus and --ignore cannot apply: this table's totals have no stacks; --process and --thread can";
    return selection->metric ? "--metric cannot apply: this table is not made of samples" : NULL;
}

static struct error *check_query(const struct profile *profile, const struct selection *selection,
                                 enum tally_topic topic)
{
    const struct profile_info *info = &profile->info;
    if (topic != TOPIC_MIGRATIONS && !info->has_syscalls)
        return error_new("system calls were not recorded; 'dwell record -e syscalls' counts them and their bytes");
    if (topic == TOPIC_MIGRATIONS && (info->collector != COLLECTOR_BPF || !(info->has_waits || info->has_syscalls)))
        return error_new("migrations were not recorded; 'sudo dwell record -e wall' counts them");
    const char *obstacle = tally_obstacle(selection);
    return obstacle ? error_new("%s", obstacle) : NULL;
}

static bool is_about(enum tally_topic topic, uint32_t kind)
{
    if (topic == TOPIC_FILES)
        return kind == TALLY_FILE_READ || kind == TALLY_FILE_WRITE;
    return kind == (topic == TOPIC_SYSCALLS ? TALLY_SYSCALL : TALLY_MIGRATION);
}

static bool moves_unseen_bytes(const char *call)
{
    return strcmp(call, "io_uring_enter") == 0 || strcmp(call, "io_submit") == 0 || strstr(call, SYSCALL_32_BIT_SUFFIX);
}

static int compare_tasks(const struct profile_thread *a, const struct profile_thread *b)
{
    if (a->pid != b->pid || a->tid != b->tid)
        return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
    return a->process_name != b->process_name ? COMPARE(a->process_name, b->process_name)
                                              : COMPARE(a->thread_name, b->thread_name);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    const struct tally_key *x = &a->tally->key, *y = &b->tally->key;
    int order = compare_tasks(&a->task, &b->task);
    return order ? order : x->name != y->name ? COMPARE(x->name, y->name) : COMPARE(x->detail, y->detail);
}

/* The tallies that count, with those of a group and then of a row together. */
static struct error *gather(struct tally_table *table, const struct selection *selection, struct entries *entries)
{
    const struct profile *profile = table->profile;
    CLEANUP(filter_deinit) struct filter filter = {0};
    TRY(filter_init_threads(&filter, profile, selection));
    VECTOR_EACH(tally, &profile->tallies) {
        if (!filter.threads[tally->key.thread])
            continue;
        if (table->query.topic == TOPIC_FILES && tally->key.kind == TALLY_SYSCALL)
            table->has_unseen_transfers |= moves_unseen_bytes(profile_string(profile, tally->key.name));
        if (!is_about(table->query.topic, tally->key.kind))
            continue;
        struct entry entry = {profile->threads.items[table->query.split ? tally->key.thread : 0], tally};
        if (table->query.split == SPLIT_BY_PROCESS)
            entry.task.tid = entry.task.thread_name = 0;
        TRY_ALLOC(VECTOR_PUSH(&entries->all, entry));
    }
    VECTOR_SORT(&entries->all, compare_entries);
    return NULL;
}

static bool is_interruption(uint32_t code)
{
    return code == ERESTARTSYS || code == ERESTARTNOINTR || code == ERESTARTNOHAND || code == ERESTART_RESTARTBLOCK;
}

static bool is_failure(const struct profile_tally *tally)
{
    return tally->key.kind == TALLY_SYSCALL && tally->key.detail && !is_interruption(tally->key.detail);
}

static void add_to_sums(struct tally_sums *sums, const struct profile_tally *tally)
{
    sums->count += tally->count;
    if (tally->key.kind == TALLY_SYSCALL) {
        sums->errors += is_failure(tally) ? tally->count : 0;
        sums->interrupted += is_interruption(tally->key.detail) ? tally->count : 0;
        sums->total_ns += tally->total;
        sums->longest_ns = MAX(sums->longest_ns, tally->largest);
    } else if (tally->key.kind == TALLY_FILE_READ) {
        sums->reads += tally->count;
        sums->read_bytes += tally->total;
    } else if (tally->key.kind == TALLY_FILE_WRITE) {
        sums->writes += tally->count;
        sums->written_bytes += tally->total;
    }
}

static struct error *add_failure(struct tally_table *table, struct tally_row *row, const struct profile_tally *tally)
{
    if (!row->failure_count || table->failures.items[table->failures.count - 1].code != tally->key.detail) {
        TRY_ALLOC(VECTOR_PUSH(&table->failures, (struct tally_failure){tally->key.detail}));
        row->failure_count++;
    }
    table->failures.items[table->failures.count - 1].count += tally->count;
    return NULL;
}

static struct error *add_entry(struct tally_table *table, const struct entry *entry, const struct entry *previous)
{
    const struct profile_tally *tally = entry->tally;
    bool opens_group = !previous || compare_tasks(&entry->task, &previous->task);
    if (opens_group)
        TRY_ALLOC(VECTOR_PUSH(&table->groups, (struct tally_group){entry->task, .first_row = table->rows.count}));
    struct tally_group *group = &table->groups.items[table->groups.count - 1];

    uint32_t cpus = table->query.topic == TOPIC_MIGRATIONS ? tally->key.detail : 0;
    if (opens_group || tally->key.name != previous->tally->key.name ||
        (table->query.topic == TOPIC_MIGRATIONS && cpus != previous->tally->key.detail)) {
        struct tally_row row = {table->profile->strings.items[tally->key.name], cpus >> 16, cpus & UINT16_MAX,
                                .first_failure = table->failures.count};
        TRY_ALLOC(VECTOR_PUSH(&table->rows, row));
        group->row_count++;
    }
    struct tally_row *row = &table->rows.items[table->rows.count - 1];
    add_to_sums(&table->sums, tally);
    add_to_sums(&group->sums, tally);
    add_to_sums(&row->sums, tally);
    return is_failure(tally) ? add_failure(table, row, tally) : NULL;
}

static uint64_t rank_of(struct tally_query query, const struct tally_sums *sums)
{
    if (query.topic == TOPIC_FILES)
        return sums->read_bytes + sums->written_bytes;
    return query.topic == TOPIC_SYSCALLS && query.by_time ? sums->total_ns : sums->count;
}

static int compare_failures(const void *left, const void *right)
{
    const struct tally_failure *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->code, b->code);
}

static int compare_rows(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);
    if (a->from_cpu != b->from_cpu)
        return COMPARE(a->from_cpu, b->from_cpu);
    return a->to_cpu != b->to_cpu ? COMPARE(a->to_cpu, b->to_cpu) : strcmp(a->name.bytes, b->name.bytes);
}

static int compare_groups(const void *left, const void *right)
{
    const struct tally_group *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(b->rank, a->rank) : compare_tasks(&a->task, &b->task);
}

static void put_in_order(struct tally_table *table)
{
    VECTOR_EACH(row, &table->rows) {
        row->rank = rank_of(table->query, &row->sums);
        if (row->failure_count)
            qsort(&table->failures.items[row->first_failure], row->failure_count, sizeof(struct tally_failure),
                  compare_failures);
    }
    VECTOR_EACH(group, &table->groups) {
        group->rank = rank_of(table->query, &group->sums);
        qsort(&table->rows.items[group->first_row], group->row_count, sizeof(struct tally_row), compare_rows);
    }
    VECTOR_SORT(&table->groups, compare_groups);
}

struct error *tally_table_init(struct tally_table *table, const struct profile *profile,
                               const struct selection *selection, struct tally_query query)
{
    *table = (struct tally_table){profile, query};
    TRY(query.is_derived ? NULL : check_query(profile, selection, query.topic));
    CLEANUP(vector_deinit) struct entries entries = {0};
    TRY(gather(table, selection, &entries));
    VECTOR_EACH(entry, &entries.all)
        TRY(add_entry(table, entry, entry == entries.all.items ? NULL : entry - 1));
    put_in_order(table);
    return NULL;
}

void tally_table_deinit(struct tally_table *table)
{
    vector_deinit(&table->groups);
    vector_deinit(&table->rows);
    vector_deinit(&table->failures);
}
