#include "render/tallies.h"

static void write_sums(struct json *json, enum tally_topic topic, const struct tally_sums *sums)
{
    if (topic == TOPIC_SYSCALLS) {
        json_integer(json, "calls", sums->count);
        json_integer(json, "errors", sums->errors);
        json_integer(json, "interrupted", sums->interrupted);
        json_integer(json, "total_ns", sums->total_ns);
        json_integer(json, "longest_ns", sums->longest_ns);
    } else if (topic == TOPIC_FILES) {
        json_integer(json, "read_bytes", sums->read_bytes);
        json_integer(json, "written_bytes", sums->written_bytes);
        json_integer(json, "reads", sums->reads);
        json_integer(json, "writes", sums->writes);
    } else {
        json_integer(json, "count", sums->count);
    }
}

static void write_task(struct json *json, const struct tally_table *table, const struct profile_thread *task)
{
    if (table->query.split) {
        json_integer(json, "pid", task->pid);
        json_string(json, "process", profile_string(table->profile, task->process_name));
    }
    if (table->query.split == SPLIT_BY_THREAD) {
        json_integer(json, "tid", task->tid);
        json_string(json, "thread", profile_string(table->profile, task->thread_name));
    }
}

static void write_row(struct json *json, const struct tally_table *table, const struct tally_group *group,
                      const struct tally_row *row)
{
    enum tally_topic topic = table->query.topic;
    json_open_object(json, NULL);
    write_task(json, table, &group->task);
    if (topic == TOPIC_MIGRATIONS) {
        json_integer(json, "from_cpu", row->from_cpu);
        json_integer(json, "to_cpu", row->to_cpu);
    } else {
        json_text(json, topic == TOPIC_FILES ? "path" : "name", row->name);
    }
    write_sums(json, topic, &row->sums);
    if (topic == TOPIC_SYSCALLS) {
        json_open_object(json, "errnos");
        for (size_t i = row->first_failure; i < row->first_failure + row->failure_count; i++)
            json_integer(json, failure_name(table->failures.items[i].code).text, table->failures.items[i].count);
        json_close_object(json);
    }
    json_close_object(json);
}

void tallies_write_members(struct json *json, const struct tally_table *table, size_t limit)
{
    limit = limit ? limit : SIZE_MAX;
    const struct tally_group *groups = table->groups.items;
    size_t group_count = MIN(table->groups.count, limit);
    write_sums(json, table->query.topic, &table->sums);
    json_integer(json, "lost", table->profile->info.counters[COUNTER_LOST_TALLIES]);
    json_integer(json, "lost_threads", table->profile->info.counters[COUNTER_LOST_THREADS]);

    if (table->query.split) {
        json_open_array(json, table->query.split == SPLIT_BY_THREAD ? "threads" : "processes");
        for (size_t i = 0; i < group_count; i++) {
            json_open_object(json, NULL);
            write_task(json, table, &groups[i].task);
            write_sums(json, table->query.topic, &groups[i].sums);
            json_close_object(json);
        }
        json_close_array(json);
    }
    json_open_array(json, "rows");
    for (size_t i = 0; i < group_count; i++) {
        for (size_t row = 0; row < MIN(groups[i].row_count, limit); row++)
            write_row(json, table, &groups[i], &table->rows.items[groups[i].first_row + row]);
    }
    json_close_array(json);
}

void tallies_write_json(struct json *json, const struct tally_table *table, size_t limit)
{
    json_open_object(json, NULL);
    tallies_write_members(json, table, limit);
    json_close_object(json);
}
