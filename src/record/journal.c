#include "record/journal.h"

#include <pthread.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "process/scheduler.h"
#include "profile/advice.h"
#include "profile/writer.h"

/* With a batch each quarter of a second, this keeps the file less than a second behind. */
#define FLUSH_INTERVAL_NS (700 * MILLISECOND_NS)
#define SOURCE_FLUSH_INTERVAL_NS (400 * MILLISECOND_NS) /* a source is itself a little behind */

struct journal {
    const char *target;
    struct builder *builder;
    struct journal_consumer consumer;
    struct journal_source source;
    struct source_state source_state;
    uint64_t start_ns;
    struct loop *loop;
    struct profile_writer *writer; /* NULL if there is a consumer or a loop */
    uint64_t next_flush_ns;        /* into the recording */
    struct scheduler_history scheduler;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    /* Under the lock. While `busy`, the batch and the info are the thread's. */
    bool busy, closing;
    struct batch batch;
    struct profile_info info;
    struct buffer advice; /* under the lock even then */
    struct sample_counts counts;
    struct error *error;
};

static struct error *restart(struct journal *journal)
{
    if (journal->writer)
        profile_writer_restart(journal->writer);
    TRY(journal->loop ? loop_restart(journal->loop) : NULL);
    return builder_restart(journal->builder);
}

static struct error *hand_over(struct journal *journal, const struct profile *profile)
{
    if (journal->consumer.take)
        return journal->consumer.take(journal->consumer.context, profile);
    return journal->loop ? loop_add(journal->loop, profile) : profile_writer_flush(journal->writer, profile);
}

void journal_advise(struct journal *journal, const char *line)
{
    pthread_mutex_lock(&journal->lock);
    if (journal->advice.length + strlen(line) >= ADVICE_LIMIT_BYTES)
        buffer_clear(&journal->advice);
    buffer_printf(&journal->advice, "%s\n", line);
    pthread_mutex_unlock(&journal->lock);
}

static struct error *intern_advice(struct journal *journal, struct profile *profile)
{
    pthread_mutex_lock(&journal->lock);
    struct error *error = profile_intern_string(profile, buffer_text(&journal->advice), &profile->info.advice);
    pthread_mutex_unlock(&journal->lock);
    return error;
}

static struct error *flush(struct journal *journal)
{
    struct profile *profile = builder_profile(journal->builder);
    struct utsname system = {0};
    uname(&system);
    profile->info = journal->info;
    if (journal->source.add) /* a file that is cut off must not pass for whole further than it is */
        profile->info.duration_ns = MIN(profile->info.duration_ns, journal->source_state.settled_ns);
    TRY(profile_intern_string(profile, text_of(journal->target), &profile->info.target));
    TRY(profile_intern_string(profile, text_of(system.release), &profile->info.kernel_release));
    TRY(profile_intern_string(profile, text_of(system.machine), &profile->info.architecture));
    scheduler_history_note(&journal->scheduler, scheduler_find(SCHED_EXT_FOLDER), journal->info.duration_ns);
    TRY(profile_intern_string(profile, buffer_text(&journal->scheduler.words), &profile->info.scheduler));
    TRY(intern_advice(journal, profile));
    TRY(hand_over(journal, profile));
    profile_drop_samples(profile);
    journal->next_flush_ns =
        journal->info.duration_ns + (journal->source.add ? SOURCE_FLUSH_INTERVAL_NS : FLUSH_INTERVAL_NS);
    return NULL;
}

static struct error *flush_and_bound(struct journal *journal)
{
    TRY(flush(journal));
    return builder_is_full(journal->builder) ? restart(journal) : NULL;
}

/* With new tables, the addresses that later periods use are noted for revisions again. */
static struct error *close_periods(struct journal *journal)
{
    TRY(builder_catch_up(journal->builder));
    TRY(flush(journal));
    TRY(loop_close_settled(journal->loop, journal->info.duration_ns));
    return restart(journal);
}

static struct error *draw_on_source(struct journal *journal)
{
    struct source_state *state = &journal->source_state;
    do {
        struct profile *profile = builder_profile(journal->builder);
        TRY(journal->source.add(journal->source.context, profile, journal->start_ns, journal->info.complete, state));
        TRY(state->has_more ? flush(journal) : NULL);
    } while (state->has_more);
    return NULL;
}

static struct error *write_batch(struct journal *journal)
{
    TRY(builder_add(journal->builder, &journal->batch));
    batch_clear(&journal->batch);
    TRY(journal->source.add ? draw_on_source(journal) : NULL);
    uint64_t now_ns = journal->info.duration_ns;
    if (journal->loop && !journal->info.complete && loop_has_settled(journal->loop, now_ns))
        return close_periods(journal);
    bool due = journal->consumer.take || journal->info.complete || now_ns >= journal->next_flush_ns ||
               (journal->loop && loop_is_behind(journal->loop, now_ns));
    return due || builder_is_full(journal->builder) ? flush_and_bound(journal) : NULL;
}

static void *run(void *context)
{
    struct journal *journal = context;
    pthread_setname_np(pthread_self(), "dwell journal");
    pthread_mutex_lock(&journal->lock);
    while (!journal->error && (journal->busy || !journal->closing)) {
        if (!journal->busy) {
            pthread_cond_wait(&journal->changed, &journal->lock);
            continue;
        }
        pthread_mutex_unlock(&journal->lock);
        struct error *error = write_batch(journal);
        pthread_mutex_lock(&journal->lock);
        journal->error = error;
        journal->counts = builder_counts(journal->builder);
        journal->busy = false;
        pthread_cond_signal(&journal->changed);
    }
    pthread_mutex_unlock(&journal->lock);
    return NULL;
}

struct error *journal_create(const struct journal_settings *settings, struct journal **ret)
{
    CLEANUP(journal_destroy_pointer) struct journal *journal = malloc(sizeof(*journal));
    TRY_ALLOC(journal);
    *journal = (struct journal){.target = settings->target,
                                .consumer = settings->consumer,
                                .source = settings->source,
                                .start_ns = settings->builder.start_ns,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    TRY(builder_create(&settings->builder, &journal->builder));
    if (settings->builder.schedule.length_ns)
        TRY(loop_create(settings->builder.schedule, settings->files, &journal->loop));
    else if (!settings->consumer.take)
        TRY(profile_writer_create(settings->fd, settings->path, &journal->writer));
    int code = pthread_create(&journal->thread, NULL, run, journal);
    if (code)
        return error_system(code, "cannot start a thread");
    journal->has_thread = true;
    *ret = TAKE(journal);
    return NULL;
}

static void stop_thread(struct journal *journal)
{
    if (!journal->has_thread)
        return;
    pthread_mutex_lock(&journal->lock);
    journal->closing = true;
    pthread_cond_signal(&journal->changed);
    pthread_mutex_unlock(&journal->lock);
    pthread_join(journal->thread, NULL);
    journal->has_thread = false;
}

void journal_destroy(struct journal *journal)
{
    stop_thread(journal);
    error_free(journal->error);
    batch_deinit(&journal->batch);
    buffer_deinit(&journal->scheduler.words);
    buffer_deinit(&journal->advice);
    profile_writer_destroy_pointer(&journal->writer);
    loop_destroy_pointer(&journal->loop);
    builder_destroy_pointer(&journal->builder);
    free(journal);
}

static void take_batch(struct journal *journal, struct batch *batch, const struct profile_info *info)
{
    struct batch empty = journal->batch;
    journal->batch = *batch;
    *batch = empty;
    journal->info = *info;
}

struct error *journal_offer(struct journal *journal, struct batch *batch, const struct profile_info *info)
{
    pthread_mutex_lock(&journal->lock);
    struct error *error = TAKE(journal->error);
    bool accepted = !error && !journal->busy;
    if (accepted) {
        take_batch(journal, batch, info);
        journal->busy = true;
    }
    pthread_mutex_unlock(&journal->lock);
    if (accepted)
        pthread_cond_signal(&journal->changed);
    return error;
}

void journal_await(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    while (journal->busy)
        pthread_cond_wait(&journal->changed, &journal->lock);
    pthread_mutex_unlock(&journal->lock);
}

static struct error *write_revisions(struct journal *journal)
{
    for (bool done;;) {
        TRY(builder_finish_next(journal->builder, &done));
        if (done)
            return NULL;
        TRY(flush_and_bound(journal));
    }
}

struct error *journal_finish(struct journal *journal, struct batch *batch, const struct profile_info *info)
{
    stop_thread(journal);
    TRY(TAKE(journal->error));
    take_batch(journal, batch, info);
    journal->info.complete = true;
    TRY(write_batch(journal));
    journal->counts = builder_counts(journal->builder);
    if (journal->consumer.take)
        return NULL;
    TRY(write_revisions(journal));
    return journal->loop ? loop_close_settled(journal->loop, UINT64_MAX) : profile_writer_finish(journal->writer);
}

struct sample_counts journal_counts(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    struct sample_counts counts = journal->counts;
    pthread_mutex_unlock(&journal->lock);
    return counts;
}
