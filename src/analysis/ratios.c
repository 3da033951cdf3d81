#include "analysis/ratios.h"

#include <math.h>

#define MODIFIERS "ukhIGHpPSDWeb"

enum {
    MOST_METRICS = 256 /* that are looked at */
};

/* "cpu_core/cycles/up", or "cycles:up". */
struct event_name {
    struct text pmu, event;
    bool in_user, in_kernel;
};

static struct event_name split_name(const char *name)
{
    struct event_name split = {.pmu = text_of(""), .event = text_of(name)};
    const char *first = strchr(name, '/'), *last = strrchr(name, '/'), *colon = strrchr(name, ':'), *modifiers = "";
    if (first != last) {
        struct text outer = {name, (size_t)(first - name)}, inner = {first + 1, strcspn(first + 1, ",/")};
        bool names_pmu = inner.length && !memchr(inner.bytes, '=', inner.length);
        split.event = names_pmu ? inner : outer;
        split.pmu = names_pmu && !text_equal(outer, text_of("cpu")) ? outer : split.pmu;
        modifiers = last + 1;
    } else if (colon && !colon[1 + strspn(colon + 1, MODIFIERS)]) {
        split.event.length = (size_t)(colon - name);
        modifiers = colon + 1;
    }
    split.in_user = strchr(modifiers, 'u') || !strpbrk(modifiers, "kh");
    split.in_kernel = strchr(modifiers, 'k') || !strpbrk(modifiers, "uh");
    return split;
}

struct search {
    const struct profile *profile;
    struct event_name like;
    struct ratio_list list;
};

static uint32_t metric_count(const struct profile *profile)
{
    return (uint32_t)MIN(profile->metrics.count, (size_t)MOST_METRICS);
}

/* The event of a metric that can be compared with the search's; otherwise empty. */
static struct text comparable_event(const struct search *search, uint32_t metric)
{
    const struct profile_metric *row = &search->profile->metrics.items[metric];
    struct event_name name = split_name(profile_string(search->profile, row->name));
    bool is_alike = row->unit == UNIT_COUNT && text_equal(name.pmu, search->like.pmu) &&
                    name.in_user == search->like.in_user && name.in_kernel == search->like.in_kernel;
    return is_alike ? name.event : text_of("");
}

/* Adds the ratio if there is an event called `stem` and one of the `endings`, which end with NULL. */
static void add_over(struct search *search, struct ratio ratio, struct text stem, const char *const *endings)
{
    for (ratio.below = 0; ratio.below < metric_count(search->profile); ratio.below++) {
        struct text event = comparable_event(search, ratio.below);
        if (event.length < stem.length || memcmp(event.bytes, stem.bytes, stem.length) != 0)
            continue;
        for (const char *const *ending = endings; *ending; ending++) {
            if (text_equal(text_after(event, stem.length), text_of(*ending)) && search->list.count < MOST_RATIOS) {
                search->list.ratios[search->list.count++] = ratio;
                return;
            }
        }
    }
}

static const char *const cycles[] = {"cycles", "cpu-cycles", NULL};

static void add_misses(struct search *search, uint32_t metric, struct text event)
{
    static const char *const instructions[] = {"instructions", NULL};
    static const char *const tries[] = {"s", "es", "-references", "-instructions", NULL};
    if (memmem(event.bytes, event.length, "stall", strlen("stall"))) {
        add_over(search, (struct ratio){RATIO_SHARE_OF_CYCLES, metric, .event = event}, text_of(""), cycles);
        return;
    }
    if (!memmem(event.bytes, event.length, "miss", strlen("miss")) &&
        !memmem(event.bytes, event.length, "misp", strlen("misp")))
        return;
    add_over(search, (struct ratio){RATIO_PER_THOUSAND_INSTRUCTIONS, metric, .event = event}, text_of(""),
             instructions);
    if (text_ends_with(event, MISSES_ENDING))
        add_over(search, (struct ratio){RATIO_MISS_RATE, metric, .event = event}, ratio_subject(event), tries);
}

static struct ratio_list find_like(const struct profile *profile, const char *name)
{
    struct search search = {profile, split_name(name)};
    for (uint32_t metric = 0; metric < metric_count(profile) && !search.list.count; metric++) {
        struct text event = comparable_event(&search, metric);
        if (text_equal(event, text_of("instructions")))
            add_over(&search, (struct ratio){RATIO_PER_CYCLE, metric, .event = event}, text_of(""), cycles);
    }
    for (uint32_t metric = 0; metric < metric_count(profile); metric++)
        add_misses(&search, metric, comparable_event(&search, metric));
    return search.list;
}

static const char *name_of(const struct profile *profile, uint32_t metric)
{
    return profile_string(profile, profile->metrics.items[metric].name);
}

struct ratio_list ratios_find(const struct profile *profile, const char *metric)
{
    struct ratio_list list = find_like(profile, metric);
    for (uint32_t other = 0; other < metric_count(profile) && !list.count; other++)
        list = find_like(profile, name_of(profile, other));
    return list;
}

static bool uses(const struct ratio_list *list, uint32_t metric)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->ratios[i].above == metric || list->ratios[i].below == metric)
            return true;
    }
    return false;
}

static void add_to_row(const struct ratio_list *list, struct ratio_row *row, uint32_t metric, struct ratio_term term)
{
    for (size_t i = 0; i < list->count; i++) {
        struct ratio_term *sum = list->ratios[i].above == metric   ? &row->above[i]
                                 : list->ratios[i].below == metric ? &row->below[i]
                                                                   : NULL;
        if (sum)
            *sum = (struct ratio_term){sum->weight + term.weight, sum->variance + term.variance};
    }
}

/* The rows are in the order of their names, of which the first is the empty string and has none. */
static struct error *find_row(struct ratio_table *table, const struct view_frame *frame, struct ratio_row **ret)
{
    uint32_t name;
    TRY(profile_intern_string(table->names, frame->name, &name));
    if (name > table->rows.count)
        TRY_ALLOC(VECTOR_PUSH(&table->rows, (struct ratio_row){table->names->strings.items[name], frame->kind}));
    *ret = name ? &table->rows.items[name - 1] : NULL;
    return NULL;
}

/* Samples at a frequency differ in weight, and a few heavy ones say little however many light ones there are. */
static void sum_by_frame(const struct view *view, struct ratio_term *terms)
{
    for (size_t row = 0; row < view->profile->samples.count; row++) {
        const struct profile_sample *sample = &view->profile->samples.items[row];
        if (!view->selected[row])
            continue;
        uint32_t stack = view->sample_stacks[row];
        struct ratio_term *term = &terms[stack ? view->stacks.items[stack].frame : view->frames.count];
        term->weight += sample->weight;
        term->variance += sample->weight * sample->weight / (double)profile_sample_count(sample);
    }
}

static struct error *add_metric(struct ratio_table *table, const struct view *shown, uint32_t metric)
{
    struct selection selection = shown->selection;
    selection.metric = name_of(shown->unfolded, metric);
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(view_create(shown->unfolded, &selection, &view));
    AUTO_FREE struct ratio_term *terms = calloc(view->frames.count + 1, sizeof(*terms));
    TRY_ALLOC(terms);
    sum_by_frame(view, terms);

    bool orders = selection.metric == table->metric;
    table->all.self += orders ? view->total : 0;
    for (size_t frame = 0; frame <= view->frames.count; frame++) {
        struct ratio_row *row = NULL;
        add_to_row(&table->list, &table->all, metric, terms[frame]);
        if (frame < view->frames.count && terms[frame].variance > 0 && frame_is_function(&view->frames.items[frame]))
            TRY(find_row(table, &view->frames.items[frame], &row));
        if (!row)
            continue;
        add_to_row(&table->list, row, metric, terms[frame]);
        row->self += orders ? terms[frame].weight : 0;
    }
    return NULL;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ratio_row *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : text_compare(a->name, b->name);
}

struct error *ratio_table_init(struct ratio_table *table, const struct view *view)
{
    const struct profile *profile = view->unfolded;
    *table = (struct ratio_table){.list = ratios_find(profile, view->metric)};
    if (!table->list.count)
        return error_new("no two of its events make a ratio; record some with -e cycles,instructions,cache-misses");
    uint32_t shown = (uint32_t)profile_find_metric(profile, view->metric);
    table->metric = name_of(profile, uses(&table->list, shown) ? shown : table->list.ratios[0].below);
    TRY(profile_create(&table->names));
    for (uint32_t metric = 0; metric < metric_count(profile); metric++)
        TRY(uses(&table->list, metric) ? add_metric(table, view, metric) : NULL);
    VECTOR_SORT(&table->rows, compare_rows);
    return NULL;
}

void ratio_table_deinit(struct ratio_table *table)
{
    vector_deinit(&table->rows);
    profile_destroy_pointer(&table->names);
}

/* How many samples of equal weight would say as much. */
static double worth_in_samples(struct ratio_term term)
{
    return term.weight > 0 ? term.weight * term.weight / term.variance : 0;
}

struct ratio_value ratio_table_value(const struct ratio_table *table, const struct ratio_row *row, size_t ratio)
{
    double above = worth_in_samples(row->above[ratio]), below = worth_in_samples(row->below[ratio]);
    if (!(round(above) >= RATIO_LEAST_SAMPLES && round(below) >= RATIO_LEAST_SAMPLES))
        return (struct ratio_value){NAN, NAN};
    double value = row->above[ratio].weight / row->below[ratio].weight;
    value *= table->list.ratios[ratio].kind == RATIO_PER_THOUSAND_INSTRUCTIONS ? 1000 : 1;
    return (struct ratio_value){value, value * sqrt(1 / above + 1 / below)};
}
