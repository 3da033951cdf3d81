#include "analysis/data_table.h"

#include "analysis/data_finder.h"
#include "analysis/recorded_binary.h"
#include "base/map.h"

/* A selected sample in user code. */
struct hit {
    uint64_t elf_vaddr;
    uint32_t binary;
    const struct profile_sample *sample;
};

struct tabulator {
    struct data_table *table;
    const struct debug_search *search;
    VECTOR(struct hit) hits;
    struct map rows; /* from a key among the table's names to a row of types or of fields, from 1 */
    struct buffer text;

    /* Neighbours mostly have one field. This is good while the binary is open. */
    struct data_finding last;
    size_t last_row;
};

static void tabulator_deinit(struct tabulator *tabulator)
{
    vector_deinit(&tabulator->hits);
    map_deinit(&tabulator->rows);
    buffer_deinit(&tabulator->text);
}

static void charge(struct data_cost *cost, const struct profile_sample *sample)
{
    cost->weight += sample->weight;
    cost->samples += profile_sample_count(sample);
}

static const struct profile_access *access_of(const struct data_table *table, const struct profile_sample *sample)
{
    return &table->view->profile->accesses.items[sample->access];
}

/* Keeps the text that has been put together, and clears it. */
static struct error *intern(struct tabulator *tabulator, const char **ret)
{
    uint32_t string;
    TRY_ALLOC(!tabulator->text.failed);
    TRY(profile_intern_string(tabulator->table->names, buffer_text(&tabulator->text), &string));
    buffer_clear(&tabulator->text);
    *ret = profile_string(tabulator->table->names, string);
    return NULL;
}

/* The row that has these numbers for its key. If there is none, it will be `next`. */
static struct error *find_row(struct tabulator *tabulator, const uint64_t *numbers, size_t size, size_t next,
                              size_t *ret)
{
    const char *key;
    buffer_append(&tabulator->text, numbers, size);
    TRY(intern(tabulator, &key));
    uintptr_t known = (uintptr_t)map_get(&tabulator->rows, (uintptr_t)key);
    *ret = known ? known - 1 : next;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    TRY_ALLOC(known || map_put(&tabulator->rows, (uintptr_t)key, (void *)(next + 1)));
    return NULL;
}

static struct error *find_type_row(struct tabulator *tabulator, const struct data_finding *finding, size_t *ret)
{
    struct data_table *table = tabulator->table;
    const struct data_type *root = finding->field.root;
    const struct data_place *variable = finding->reach.variable;
    struct type_row row = {.size = root->size, .has_members = data_type_has_members(root)};
    data_type_append_name(root, &tabulator->text);
    if (row.has_members && !root->name.length && variable)
        buffer_printf(&tabulator->text, " %.*s", (int)variable->name.length, variable->name.bytes);
    TRY(intern(tabulator, &row.name));
    uint64_t key[] = {(uintptr_t)row.name, row.size};
    TRY(find_row(tabulator, key, sizeof(key), table->types.count, ret));
    TRY_ALLOC(*ret < table->types.count || VECTOR_PUSH(&table->types, row));
    return NULL;
}

static struct error *find_field_row(struct tabulator *tabulator, const struct data_finding *finding, size_t *ret)
{
    struct data_table *table = tabulator->table;
    struct data_field field = finding->field;
    const struct data_place *variable = finding->reach.variable;
    size_t owner;
    TRY(find_type_row(tabulator, finding, &owner));
    struct field_row row = {.offset = field.offset, .size = field.size, .owner = (uint32_t)owner};
    row.bit_count = field.bits ? field.bits->bit_count : 0;
    row.first_bit = field.bits ? field.bits->first_bit : 0;
    if (data_type_has_members(field.root))
        data_field_find(finding->reach, finding->bytes, &field, &tabulator->text);
    else if (variable)
        buffer_printf(&tabulator->text, "%.*s%s", (int)variable->name.length, variable->name.bytes,
                      variable->type->kind == DATA_ARRAY ? "[]" : "");
    TRY(intern(tabulator, &row.name));
    if (field.type)
        data_type_append_name(field.type, &tabulator->text);
    TRY(intern(tabulator, &row.type));
    uint64_t key[] = {owner, (uintptr_t)row.name, row.offset, row.size};
    TRY(find_row(tabulator, key, sizeof(key), table->fields.count, ret));
    TRY_ALLOC(*ret < table->fields.count || VECTOR_PUSH(&table->fields, row));
    return NULL;
}

static bool is_same_field(const struct data_finding *a, const struct data_finding *b)
{
    return a->field.root == b->field.root && a->field.offset == b->field.offset && a->field.size == b->field.size &&
           a->field.bits == b->field.bits && a->bytes == b->bytes && a->reach.variable == b->reach.variable;
}

static struct error *add_finding(struct tabulator *tabulator, const struct profile_sample *sample,
                                 const struct data_finding *finding)
{
    struct data_table *table = tabulator->table;
    charge(&table->misses[finding->miss], sample);
    if (finding->miss)
        return NULL;
    if (!is_same_field(finding, &tabulator->last))
        TRY(find_field_row(tabulator, finding, &tabulator->last_row));
    tabulator->last = *finding;
    struct field_row *row = &table->fields.items[tabulator->last_row];
    uint64_t count = profile_sample_count(sample);
    charge(&row->cost, sample);
    charge(&table->types.items[row->owner].cost, sample);
    row->reads += finding->reads ? count : 0;
    row->writes += finding->writes ? count : 0;
    access_sums_add(&row->accesses, access_of(table, sample), count);
    return NULL;
}

static struct error *add_problem(struct tabulator *tabulator, const char *path, const char *words,
                                 struct data_cost cost)
{
    struct data_problem problem = {path, .cost = cost};
    if (!words || !cost.samples)
        return NULL;
    buffer_printf(&tabulator->text, "%s", words);
    TRY(intern(tabulator, &problem.words));
    TRY_ALLOC(VECTOR_PUSH(&tabulator->table->problems, problem));
    return NULL;
}

static struct error *add_binary(struct tabulator *tabulator, const struct hit *hits, size_t count)
{
    const struct profile *profile = tabulator->table->view->profile;
    const struct profile_binary *row = &profile->binaries.items[hits->binary];
    const char *path = profile_string(profile, row->path);
    CLEANUP(recorded_binary_destroy_pointer) struct recorded_binary *binary = NULL;
    CLEANUP(data_finder_deinit) struct data_finder finder = {0};
    TRY(recorded_binary_create(profile, row, tabulator->search, &binary));
    enum data_miss miss = !binary->file ? MISS_NO_BINARY : !data_machine_of(binary->file) ? MISS_UNDECODED : MISS_NONE;
    struct dwarf_places places = {tabulator->search, path, .root_fd = -1, .searches_host = true};
    if (!miss)
        TRY(data_finder_init(&finder, binary->file, debug_lookup_file(&binary->debug), binary->cfi, places));

    struct data_cost missed = {0};
    for (size_t i = 0; i < count; i++) {
        /* A function's variables do not outlive it. */
        if (!i || hits[i].elf_vaddr != hits[i - 1].elf_vaddr)
            tabulator->last = (struct data_finding){0};
        struct data_finding finding =
            miss ? (struct data_finding){miss}
                 : data_finder_find(&finder, hits[i].elf_vaddr, access_of(tabulator->table, hits[i].sample));
        TRY(add_finding(tabulator, hits[i].sample, &finding));
        if (finding.miss && finding.miss != MISS_CODE_FETCH)
            charge(&missed, hits[i].sample);
    }
    if (binary->file && elf_file_changed(binary->file))
        return error_new("%s: changed while it was being read", elf_file_path(binary->file));
    const char *words = miss == MISS_NO_BINARY     ? buffer_string(&binary->problem)
                        : miss                     ? "it is neither for x86-64 nor for arm64"
                        : !finder.binary.work_left ? "its code takes far more work than its size accounts for"
                                                   : dwarf_problem(finder.dwarf);
    return add_problem(tabulator, path, words, missed);
}

/* A fault is taken at its instruction, whatever the CPU can count. */
static bool is_exact(const struct profile *profile, const struct profile_sample *sample, bool is_fault)
{
    if (is_fault || sample->access)
        return is_fault || profile->accesses.items[sample->access].flags & ACCESS_IS_EXACT;
    return profile->metrics.items[sample->metric].flags & METRIC_IS_PRECISE;
}

static struct error *gather_hits(struct tabulator *tabulator)
{
    struct data_table *table = tabulator->table;
    const struct view *view = table->view;
    const struct profile *profile = view->profile;
    bool is_fault = metric_answers_to(view->metric, "page-faults") || metric_answers_to(view->metric, "faults") ||
                    metric_answers_to(view->metric, "minor-faults") || metric_answers_to(view->metric, "major-faults");
    table->is_of_faults = is_fault;
    VECTOR_EACH(sample, &profile->samples) {
        if (!view->selected[sample - profile->samples.items])
            continue;
        const struct profile_access *access = access_of(table, sample);
        uint64_t count = profile_sample_count(sample);
        table->imprecise_samples += is_exact(profile, sample, is_fault) ? 0 : count;
        table->addressed_samples += access->flags & ACCESS_HAS_ADDRESS && access->address ? count : 0;
        access_sums_add(&table->accesses, access, count);
        const struct profile_location *leaf =
            sample->stack ? &profile->locations.items[profile->stacks.items[sample->stack].location] : NULL;
        if (access->instruction >> 63 || (leaf && profile_location_is_kernel(profile, leaf)))
            charge(&table->misses[MISS_KERNEL], sample);
        else if (!leaf || leaf->kind != LOCATION_CODE || !leaf->binary)
            charge(&table->misses[MISS_NO_BINARY], sample);
        else
            TRY_ALLOC(VECTOR_PUSH(&tabulator->hits, (struct hit){leaf->address, leaf->binary, sample}));
    }
    return NULL;
}

static int compare_hits(const void *left, const void *right)
{
    const struct hit *a = left, *b = right;
    if (a->binary != b->binary)
        return COMPARE(a->binary, b->binary);
    return a->elf_vaddr != b->elf_vaddr ? COMPARE(a->elf_vaddr, b->elf_vaddr) : COMPARE(a->sample, b->sample);
}

static int compare_fields(const void *left, const void *right)
{
    const struct field_row *a = left, *b = right;
    if (a->owner != b->owner)
        return COMPARE(a->owner, b->owner);
    if (a->offset != b->offset)
        return COMPARE(a->offset, b->offset);
    if (a->first_bit != b->first_bit)
        return COMPARE(a->first_bit, b->first_bit);
    return a->cost.weight != b->cost.weight ? COMPARE(b->cost.weight, a->cost.weight) : strcmp(a->name, b->name);
}

static int compare_types(const void *left, const void *right)
{
    const struct type_row *a = left, *b = right;
    if (a->cost.weight != b->cost.weight)
        return COMPARE(b->cost.weight, a->cost.weight);
    return a->name != b->name ? strcmp(a->name, b->name) : COMPARE(a->size, b->size);
}

static int compare_problems(const void *left, const void *right)
{
    const struct data_problem *a = left, *b = right;
    return a->cost.weight != b->cost.weight ? COMPARE(b->cost.weight, a->cost.weight) : strcmp(a->path, b->path);
}

static void sort_rows(struct data_table *table)
{
    VECTOR_SORT(&table->fields, compare_fields);
    for (size_t i = table->fields.count; i-- > 0;) {
        struct type_row *type = &table->types.items[table->fields.items[i].owner];
        type->first_field = i;
        type->field_count++;
    }
    VECTOR_SORT(&table->types, compare_types);
    VECTOR_SORT(&table->problems, compare_problems);
}

struct error *data_table_init(struct data_table *table, const struct view *view, const struct debug_search *search)
{
    table->view = view;
    if (view->selected_blocks || view->wait_samples || view_is_blame(view))
        return error_new("the samples of %s are calls, not accesses to memory; choose another --metric", view->metric);
    CLEANUP(tabulator_deinit) struct tabulator tabulator = {table, search};
    TRY(profile_create(&table->names));
    TRY(gather_hits(&tabulator));
    VECTOR_SORT(&tabulator.hits, compare_hits);
    const struct hit *hits = tabulator.hits.items;
    for (size_t first = 0, end = 0; first < tabulator.hits.count; first = end) {
        while (end < tabulator.hits.count && hits[end].binary == hits[first].binary)
            end++;
        TRY(add_binary(&tabulator, hits + first, end - first));
    }
    sort_rows(table);
    return NULL;
}

void data_table_deinit(struct data_table *table)
{
    vector_deinit(&table->types);
    vector_deinit(&table->fields);
    vector_deinit(&table->problems);
    profile_destroy_pointer(&table->names);
}
