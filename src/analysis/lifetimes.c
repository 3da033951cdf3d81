#include "analysis/lifetimes.h"

#include <math.h>

#include "base/clock.h"
#include "base/map.h"

struct account {
    struct lifetime life;
    double waits;
    bool has_lifetime;
};

/* A thread that was renamed has several rows, which share the account of the last. */
static struct error *open_accounts(const struct profile *profile, struct account *accounts, struct account **by_row)
{
    CLEANUP(map_deinit) struct map by_ids = {0};
    for (uint32_t row = (uint32_t)profile->threads.count; row-- > 0;) {
        uint64_t ids = (uint64_t)profile->threads.items[row].pid << 32 | profile->threads.items[row].tid;
        accounts[row].life.thread = row;
        if (!map_get(&by_ids, ids))
            TRY_ALLOC(map_put(&by_ids, ids, &accounts[row]));
        by_row[row] = map_get(&by_ids, ids);
    }
    return NULL;
}

static void charge(struct account *account, const struct profile *profile, const struct profile_sample *sample)
{
    enum wait_cause cause;
    if (!profile_stack_waits(profile, sample->stack, &cause)) {
        account->life.cpu += sample->weight;
        return;
    }
    const struct profile_wait *wait = &profile->waits.items[sample->wait];
    *(cause == CAUSE_CPU ? &account->life.runnable : &account->life.blocked) += sample->weight;
    account->waits += wait_count(wait, sample->weight);
    /* It was kept with a chance of its length over its weight. */
    if (wait->length_ns && sample->weight > (double)wait->length_ns)
        account->life.variance += sample->weight * (sample->weight - (double)wait->length_ns);
}

/*
 * A stretch on the CPU gets the whole number of samples just below or just above its length. So its variance is at
 * most a quarter of the period squared, and also at most the period times its length.
 */
static double cpu_variance(const struct account *account, double period_ns)
{
    const struct lifetime *life = &account->life;
    double running_ns = MAX(life->cpu, life->lifetime - life->runnable - life->blocked);
    return MIN((account->waits + 1) * period_ns * period_ns / 4, period_ns * MAX(running_ns, period_ns));
}

static void add_to_total(struct lifetime *total, const struct lifetime *life)
{
    total->lifetime += life->lifetime;
    total->cpu += life->cpu;
    total->runnable += life->runnable;
    total->blocked += life->blocked;
    total->variance += life->variance;
}

static int compare_remainders(const void *left, const void *right)
{
    const struct lifetime *a = left, *b = right;
    int order = COMPARE(fabs(lifetime_remainder(b)), fabs(lifetime_remainder(a)));
    return order ? order : COMPARE(a->thread, b->thread);
}

struct error *lifetime_table_init(struct lifetime_table *table, const struct profile *profile)
{
    *table = (struct lifetime_table){0};
    if (!profile->info.has_waits)
        return NULL;
    AUTO_FREE struct account *accounts = calloc(profile->threads.count, sizeof(*accounts));
    AUTO_FREE struct account **by_row = calloc(profile->threads.count, sizeof(struct account *));
    TRY_ALLOC(accounts && by_row);
    TRY(open_accounts(profile, accounts, by_row));
    VECTOR_EACH(tally, &profile->tallies) {
        if (tally->key.kind == TALLY_LIFETIME) {
            by_row[tally->key.thread]->life.lifetime += (double)tally->total;
            by_row[tally->key.thread]->has_lifetime = true;
        }
    }
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->flags & SAMPLE_IN_WALL)
            charge(by_row[sample->thread], profile, sample);
    }

    double period_ns = profile->info.frequency_hz ? (double)SECOND_NS / profile->info.frequency_hz : 0;
    for (struct account *account = accounts; account < accounts + profile->threads.count; account++) {
        if (!account->has_lifetime)
            continue;
        account->life.variance += cpu_variance(account, period_ns);
        add_to_total(&table->total, &account->life);
        TRY_ALLOC(VECTOR_PUSH(&table->threads, account->life));
    }
    VECTOR_SORT(&table->threads, compare_remainders);
    return NULL;
}

void lifetime_table_deinit(struct lifetime_table *table)
{
    vector_deinit(&table->threads);
}

double lifetime_noise(const struct lifetime *life)
{
    return 3 * sqrt(life->variance);
}
