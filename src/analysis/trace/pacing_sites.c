/* Where a thread was while it should have been submitting: the deepest stack that holds most of that time. */
#include "analysis/trace/pacing_steps.h"
#include "base/radix.h"

enum {
    MIN_CPU_SAMPLES = 2, /* one says little of where the time went */
};

struct sighting {
    uint64_t late; /* a row of the late frames */
    uint64_t weight;
    uint32_t site;
};

typedef VECTOR(struct sighting) sighting_vector;

static struct error *init_sites(struct pacing *pacing)
{
    TRY_ALLOC(pacing->view = calloc(1, sizeof(*pacing->view)));
    *pacing->view = (struct view){.profile = pacing->profile,
                                  .selection = {.user = true},
                                  .metric = METRIC_WALL,
                                  .range = ALL_TIME,
                                  .hides_kernel = true};
    TRY(profile_create(&pacing->view->names));
    CLEANUP(frame_table_deinit) struct frame_table frames = {0};
    TRY(frame_table_init(&frames, pacing->view, &pacing->view->selection));
    return sites_init(&pacing->sites, &frames);
}

/* The first late frame that is not over by then. */
static size_t find_late(const struct pacing *pacing, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = pacing->late.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pacing->late.items[middle].frame->until_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct error *sight(sighting_vector *sightings, const struct divider *divider,
                           const struct profile_sample *sample)
{
    const struct pacing *pacing = divider->pacing;
    const struct profile *profile = pacing->profile;
    const char *metric = profile_string(profile, profile->metrics.items[sample->metric].name);
    struct time_range range = {sample->time_ns, sample->time_ns + 1};
    if (sample->wait && strcmp(metric, METRIC_WAIT) == 0)
        range.until_ns = sample->time_ns + profile->waits.items[sample->wait].length_ns;
    else if (!metric_is_clock(metric))
        return NULL;
    for (size_t row = find_late(pacing, range.from_ns); row < pacing->late.count; row++) {
        const struct late_frame *late = &pacing->late.items[row];
        if (late->frame->from_ns >= range.until_ns)
            break;
        bool is_wanted = sample->wait ? late->part == PART_THREAD_BLOCKED || late->part == PART_THREAD_IN_FENCE
                                      : late->part == PART_THREAD_RUNNING;
        if (!is_wanted || profile->threads.items[sample->thread].tid != late->frame->tid)
            continue;
        uint64_t weight = divider_idle_ns(divider, late->frame, range);
        if (weight)
            TRY_ALLOC(
                VECTOR_PUSH(sightings, (struct sighting){row, weight, pacing->sites.places[sample->stack].bare_path}));
    }
    return NULL;
}

/* `weights` is zero before and after. A site's callers are earlier rows, so the deepest is the highest. */
static uint32_t find_main_site(const struct sites *sites, const struct sighting *sightings, size_t count,
                               uint64_t whole, uint64_t *weights)
{
    uint32_t main_site = 0;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t site = sightings[i].site; site; site = site_caller(sites, site)) {
            weights[site] += sightings[i].weight;
            if (2 * weights[site] > whole)
                main_site = MAX(main_site, site);
        }
    }
    for (size_t i = 0; i < count; i++)
        for (uint32_t site = sightings[i].site; site && weights[site]; site = site_caller(sites, site))
            weights[site] = 0;
    return main_site;
}

struct error *pacing_find_sites(struct pacing *pacing, const struct divider *divider)
{
    const struct profile *profile = pacing->profile;
    if (!pacing->late.count || !profile->samples.count || !profile->info.has_times)
        return NULL;
    TRY(init_sites(pacing));
    CLEANUP(vector_deinit) sighting_vector sightings = {0};
    VECTOR_EACH(sample, &profile->samples)
        TRY(sight(&sightings, divider, sample));
    AUTO_FREE uint64_t *weights = calloc(pacing->sites.tree.stacks.count + 1, sizeof(*weights));
    TRY_ALLOC(weights && VECTOR_RADIX_SORT(&sightings));
    for (size_t first = 0, end = 0; first < sightings.count; first = end) {
        struct late_frame *late = &pacing->late.items[sightings.items[first].late];
        uint64_t whole = 0;
        for (; end < sightings.count && sightings.items[end].late == sightings.items[first].late; end++)
            whole += sightings.items[end].weight;
        /* Short waits are sampled, so those at hand may be a small part of the time that it was blocked. */
        if (late->part != PART_THREAD_RUNNING)
            whole = MAX(whole, late->frame->parts_ns[late->part]);
        if (whole >= MIN_CPU_SAMPLES)
            late->site = find_main_site(&pacing->sites, sightings.items + first, end - first, whole, weights);
    }
    return NULL;
}
