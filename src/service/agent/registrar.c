#include "service/agent/registrar.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "service/agent/first_error.h"

struct registrar {
    pthread_mutex_t lock;
    struct config *config;
    struct roster *rosters; /* one for each of its profilers */
    struct error *error;
};

struct error *registrar_create(struct config *config, struct registrar **ret)
{
    AUTO_FREE struct registrar *registrar = malloc(sizeof(*registrar));
    TRY_ALLOC(registrar);
    *registrar = (struct registrar){.lock = PTHREAD_MUTEX_INITIALIZER, .config = config};
    TRY_ALLOC(registrar->rosters = calloc(config->profilers.count, sizeof(*registrar->rosters)));
    *ret = TAKE(registrar);
    return NULL;
}

void registrar_destroy(struct registrar *registrar)
{
    for (size_t profiler = 0; profiler < registrar->config->profilers.count; profiler++)
        roster_deinit(&registrar->rosters[profiler]);
    free(registrar->rosters);
    error_free(registrar->error);
    free(registrar);
}

static struct registrar *lock(struct registrar *registrar)
{
    pthread_mutex_lock(&registrar->lock);
    return registrar;
}

static void unlock(struct registrar **registrar)
{
    pthread_mutex_unlock(&(*registrar)->lock);
}

#define LOCKED CLEANUP(unlock) __attribute__((unused))

static const struct label_set *find_choice(const struct config_choices *choices, size_t profiler)
{
    VECTOR_EACH(choice, &choices->choices) {
        if (choice->profiler == profiler)
            return &choice->labels;
    }
    return NULL;
}

static struct error *choose(void *context, const struct candidate *candidate, bool *wanted_ret)
{
    LOCKED struct registrar *registrar = lock(context);
    CLEANUP(config_choices_deinit) struct config_choices choices = {0};
    keep_first_error(&registrar->error,
                     (candidate->is_fork ? config_choose_fork : config_choose)(
                         registrar->config, candidate->pid, candidate->parent_pid, candidate->executable, &choices));
    keep_first_error(&registrar->error, TAKE(choices.failure));
    *wanted_ret = false;
    for (size_t profiler = 0; profiler < registrar->config->profilers.count; profiler++) {
        struct roster *roster = &registrar->rosters[profiler];
        const struct label_set *labels = find_choice(&choices, profiler);
        struct error *error = roster_assign(roster, candidate->pid, candidate->time_ns, labels);
        *wanted_ret |= labels && !error;
        keep_first_error(&registrar->error, error);
    }
    return NULL;
}

static void note_exit(void *context, uint32_t pid, uint64_t time_ns)
{
    LOCKED struct registrar *registrar = lock(context);
    for (size_t profiler = 0; profiler < registrar->config->profilers.count; profiler++)
        roster_note_exit(&registrar->rosters[profiler], pid, time_ns);
}

struct process_chooser registrar_chooser(struct registrar *registrar)
{
    return (struct process_chooser){.choose = choose, .note_exit = note_exit, .context = registrar};
}

void registrar_use(struct registrar *registrar, struct config *config)
{
    LOCKED struct registrar *locked = lock(registrar);
    registrar->config = config;
}

struct error *registrar_take_error(struct registrar *registrar)
{
    LOCKED struct registrar *locked = lock(registrar);
    return TAKE(registrar->error);
}

struct error *registrar_divide(struct registrar *registrar, size_t profiler, struct division *division)
{
    LOCKED struct registrar *locked = lock(registrar);
    return division_assign(division, &registrar->rosters[profiler]);
}

void registrar_forget(struct registrar *registrar, size_t profiler, uint64_t time_ns)
{
    LOCKED struct registrar *locked = lock(registrar);
    roster_forget(&registrar->rosters[profiler], time_ns);
}

static bool has_gone(uint32_t pid)
{
    return kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

void registrar_sweep(struct registrar *registrar, uint64_t now_ns)
{
    LOCKED struct registrar *locked = lock(registrar);
    for (size_t profiler = 0; profiler < registrar->config->profilers.count; profiler++)
        roster_sweep(&registrar->rosters[profiler], now_ns, has_gone);
}

size_t registrar_count_running(struct registrar *registrar, size_t profiler)
{
    LOCKED struct registrar *locked = lock(registrar);
    return roster_count_running(&registrar->rosters[profiler]);
}
