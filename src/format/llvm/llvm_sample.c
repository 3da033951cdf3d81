#include "format/llvm/llvm_sample.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/escape.h"
#include "format/llvm/records.h"
#include "object/debug_file.h"
#include "render/quantity.h"
#include "render/viewer_code.h"

/* LLVM's branch weights have 32 bits, and it adds counts up. */
#define MAX_COUNT 0x1p30

struct choice {
    uint32_t binary, rival; /* the heaviest of the others, or 0 */
    double weight, rival_weight, total;
};

static const char *path_of(const struct profile *profile, uint32_t binary)
{
    return profile_string(profile, profile->binaries.items[binary].path);
}

static bool is_file(const struct profile *profile, uint32_t binary)
{
    return !(profile->binaries.items[binary].flags & (BINARY_KERNEL | BINARY_NAMES_ONLY)) &&
           *path_of(profile, binary) != '[';
}

static bool is_program(const char *path)
{
    return !text_ends_with(text_of(path), ".so") && !strstr(path_base_name(path), ".so.");
}

/* The heaviest binary that has the name, or without one the heaviest program, or failing that library. */
static uint32_t find_heaviest(const struct profile *profile, const double *weights, const char *name, uint32_t except)
{
    uint32_t heaviest = 0;
    for (uint32_t row = 1; row < profile->binaries.count; row++) {
        const char *path = path_of(profile, row);
        if (weights[row] == 0 || row == except || !is_file(profile, row) ||
            (name && strcmp(name, path) != 0 && strcmp(name, path_base_name(path)) != 0))
            continue;
        int order = heaviest && !except ? COMPARE(is_program(path), is_program(path_of(profile, heaviest))) : 0;
        if (!heaviest || order > 0 || (order == 0 && weights[row] > weights[heaviest]))
            heaviest = row;
    }
    return heaviest;
}

static struct error *choose_binary(const struct view *view, const char *name, struct choice *ret)
{
    const struct profile *profile = view->profile;
    AUTO_FREE double *locations = calloc(profile->locations.count + 1, sizeof(*locations));
    AUTO_FREE double *binaries = calloc(profile->binaries.count, sizeof(*binaries));
    TRY_ALLOC(locations && binaries);
    TRY(execution_weigh_locations(view, locations));
    *ret = (struct choice){0};
    for (size_t row = 0; row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        binaries[location->kind == LOCATION_CODE ? location->binary : 0] += locations[row];
        ret->total += locations[row];
    }
    if (ret->total == 0 || !isfinite(ret->total))
        return error_new("llvm-sample needs samples of running code, and '%s' has none that it can use", view->metric);
    uint32_t heaviest = find_heaviest(profile, binaries, NULL, 0);
    if (!heaviest)
        return error_new("llvm-sample needs addresses in a program or library, and these samples have none; "
                         "record with 'dwell record' or 'perf record'");
    ret->binary = name ? find_heaviest(profile, binaries, name, 0) : heaviest;
    if (!ret->binary)
        return error_new("--binary: no sample is in '%s'; there are some in %s", name, path_of(profile, heaviest));
    ret->rival = find_heaviest(profile, binaries, NULL, ret->binary);
    ret->weight = binaries[ret->binary];
    ret->rival_weight = binaries[ret->rival];
    return NULL;
}

/* Microseconds, events or runs, so that profiles can be merged, unless that is too much. */
static double choose_scale(bool is_time, const struct llvm_records *records)
{
    double largest = 0, scale = is_time ? 1 / (double)MICROSECOND_NS : 1;
    VECTOR_EACH(record, &records->all)
        largest = MAX(largest, record->count);
    while (isfinite(largest) && largest * scale > MAX_COUNT)
        scale /= 10;
    return scale;
}

/* To LLVM, 0 says that code never ran. */
static uint64_t whole_count(double count, double scale)
{
    return (uint64_t)MIN(MAX(round(count * scale), count > 0), MAX_COUNT);
}

/* A line's targets follow it on its own line of text, and all else begins a new one. */
static void write_record(struct buffer *text, const struct llvm_record *record, int depth, double scale)
{
    if (record->kind != RECORD_TARGET)
        buffer_printf(text, "\n%*s", depth, "");
    if (record->kind == RECORD_LINE || record->kind == RECORD_INLINED) {
        buffer_printf(text, "%" PRIu32, record->line_offset);
        if (record->discriminator)
            buffer_printf(text, ".%" PRIu32, record->discriminator);
        buffer_printf(text, ":");
    }
    if (record->kind != RECORD_FUNCTION)
        buffer_printf(text, " ");
    if (record->kind != RECORD_LINE)
        buffer_printf(text, "%.*s:", (int)record->name.length, record->name.bytes);
    buffer_printf(text, "%" PRIu64, whole_count(record->count, scale));
    if (record->kind == RECORD_FUNCTION)
        buffer_printf(text, ":%" PRIu64, MAX(whole_count(record->entries, scale), 1));
}

static struct error *write_records(const struct llvm_records *records, double scale, struct buffer *text,
                                   const struct format_output *output)
{
    const struct llvm_record *all = records->all.items;
    int depth = 0;
    for (uint32_t row = all[0].first_child; row;) {
        write_record(text, &all[row], depth++, scale);
        TRY(format_flush_if_full(output, text));
        uint32_t next = all[row].first_child;
        for (; !next && row; row = all[row].parent, depth--)
            next = all[row].next_sibling;
        row = next;
    }
    buffer_append(text, "\n", 1);
    return format_flush(output, text);
}

static void write_comment(struct buffer *text, const struct view *view, uint32_t binary, double scale, const char *unit)
{
    const struct profile *profile = view->profile;
    buffer_printf(text, "# dwell " DWELL_VERSION ": ");
    escape_terminal(text, text_of(path_of(profile, binary)));
    buffer_printf(text, ", build id ");
    uint32_t build_id = profile->binaries.items[binary].build_id;
    escape_terminal(text, build_id ? profile->strings.items[build_id] : text_of("none"));
    buffer_printf(text, "; a count of 1 is %.0f %s", 1 / scale, unit);
}

/* Returns the weight of all that ran. */
static double add_branch_notes(const struct format_output *output, const struct execution *execution)
{
    FORMAT_NOTE(output, "its counts are from branch records");
    if (execution->impossible_runs * 100 > execution->runs)
        FORMAT_NOTE(output, "%s of the runs between them are left out: its code does not allow them",
                    quantity_share((double)execution->impossible_runs, (double)execution->runs).text);
    double weight = 0;
    VECTOR_EACH(block, &execution->blocks)
        weight += block->weight;
    return weight;
}

static void add_notes(const struct format_output *output, const struct profile *profile, struct choice choice,
                      const struct execution *execution, const struct llvm_records *records)
{
    FORMAT_NOTE(output, "this profile is for %s, which has %s of the samples", path_of(profile, choice.binary),
                quantity_share(choice.weight, choice.total).text);
    if (!output->binary && 20 * choice.rival_weight >= choice.total && choice.rival)
        FORMAT_NOTE(output, "%s has %s; --binary chooses it", path_of(profile, choice.rival),
                    quantity_share(choice.rival_weight, choice.total).text);
    double weight = execution->is_from_branches ? add_branch_notes(output, execution) : choice.weight;
    if (records->left_out > 0)
        FORMAT_NOTE(output, "%s of its samples are left out: DWARF gives their code no function with a first line",
                    quantity_share(records->left_out, weight).text);
    if (!records->has_llvm_code)
        FORMAT_NOTE(output, "it was not compiled by clang, so its inlining and lines will match clang's only in part");
    else if (!records->has_discriminators)
        FORMAT_NOTE(output, "it has no discriminators; -fdebug-info-for-profiling tells the blocks of a line apart");
}

static struct error *llvm_sample_write(const struct view *view, const struct format_output *output)
{
    if (view->unit == UNIT_BYTES || view_is_blame(view) || strcmp(view->metric, "allocations") == 0)
        return error_new("llvm-sample needs samples of running code, not '%s'; try --metric cpu", view->metric);
    struct choice choice;
    TRY(choose_binary(view, output->binary, &choice));
    const char *path = path_of(view->profile, choice.binary);
    const struct debug_search nowhere = {0}, *search = output->code ? output->code->search : &nowhere;
    CLEANUP(execution_deinit) struct execution execution = {0};
    CLEANUP(llvm_records_deinit) struct llvm_records records = {0};
    TRY(error_wrap(execution_init(&execution, view, choice.binary, search), "cannot write llvm-sample for %s", path));
    TRY(llvm_records_init(&records, &execution));

    if (execution.is_from_branches && execution.impossible_runs == execution.runs)
        return error_new("cannot write llvm-sample for %s: the branch records do not fit its code", path);
    const char *problem = execution_source_problem(&execution);
    if (!records.has_weight)
        return error_new("cannot write llvm-sample for %s: %s", path,
                         problem ? problem
                                 : "its DWARF does not say where the sampled functions begin; build them with "
                                   "-g -fdebug-info-for-profiling and record again");
    add_notes(output, view->profile, choice, &execution, &records);
    if (problem)
        FORMAT_NOTE(output, "%s: %s", path, problem);

    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool is_time = view->unit == UNIT_NANOSECONDS && !execution.is_from_branches;
    double scale = choose_scale(is_time, &records);
    write_comment(&text, view, choice.binary, scale, is_time ? "ns" : execution.is_from_branches ? "runs" : "events");
    return write_records(&records, scale, &text, output);
}

const struct format llvm_sample_format = {
    .name = "llvm-sample",
    .summary = "one binary's hot lines, for clang -fprofile-sample-use",
    .extensions = {".afdo", ".llvm-sample"},
    .keeps = "one binary's CPU time by line, with inlined calls and call targets",
    .loses = "other binaries and metrics, stacks, times, threads",
    .write = llvm_sample_write,
};
