/* Which profilers want a process, and under which labels. */
#include <errno.h>

#include "base/valid_text.h"
#include "service/config/service_name.h"
#include "service/config/targets.h"

#define VALUE_LIMIT_BYTES 2048 /* Pyroscope's */
#define SHORT_CONTAINER_DIGITS 12

void config_choices_deinit(struct config_choices *choices)
{
    VECTOR_EACH(choice, &choices->choices)
        label_set_deinit(&choice->labels);
    vector_deinit(&choices->choices);
    error_free(TAKE(choices->failure));
}

static struct error *name_service(struct label_set *labels)
{
    static const char *const fallbacks[] = {"__meta_docker_container_name",
                                            "__meta_dockerswarm_container_label_service_name",
                                            "__meta_dockerswarm_service_name"};
    const char *namespace = label_set_get(labels, "__meta_kubernetes_namespace");
    const char *container = label_set_get(labels, "__meta_kubernetes_pod_container_name");
    if (*label_set_get(labels, LABEL_SERVICE))
        return NULL;

    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s", label_set_get(labels, "__meta_kubernetes_pod_annotation_pyroscope_io_service_name"));
    if (!name.length && *namespace && *container)
        buffer_printf(&name, "ebpf/%s/%s", namespace, container);
    for (size_t i = 0; i < ARRAY_SIZE(fallbacks) && !name.length; i++)
        buffer_printf(&name, "%s", label_set_get(labels, fallbacks[i]));
    TRY_ALLOC(!name.failed);
    return label_set_put(labels, text_of(LABEL_SERVICE), name.length ? buffer_text(&name) : text_of("unspecified"));
}

/* Removes the labels that begin with __, but for the two that pyroscope.relabel gets to see if `spares_ids`. */
static void remove_private(struct label_set *labels, bool spares_ids)
{
    for (size_t i = labels->pairs.count; i-- > 0;) {
        const char *name = labels->pairs.items[i].name;
        bool is_id = strcmp(name, LABEL_PID) == 0 || strcmp(name, LABEL_CONTAINER) == 0;
        if (string_starts_with(name, "__") && !(spares_ids && is_id))
            label_set_remove_at(labels, i);
    }
}

/* A process chooses its own name and arguments, and one bad label would get a whole push refused. */
static struct error *make_sendable(struct label_set *labels)
{
    remove_private(labels, false);
    CLEANUP(buffer_deinit) struct buffer value = {0};
    for (size_t i = 0; i < labels->pairs.count; i++) {
        const struct label_pair *pair = &labels->pairs.items[i];
        if (!label_name_can_be_sent(pair->name))
            return error_new("a server would refuse the label name \"%.80s\"", pair->name);
        buffer_clear(&value);
        valid_text_append(&value, text_of(pair->value), VALUE_LIMIT_BYTES);
        TRY_ALLOC(!value.failed);
        if (!text_equal(buffer_text(&value), text_of(pair->value)))
            TRY(label_set_put(labels, text_of(pair->name), buffer_text(&value)));
    }
    return NULL;
}

static struct error *label_by_default(struct config_targets *targets, struct discovered *process,
                                      struct label_set *labels)
{
    struct text service, container, cgroup, unit;
    TRY(discovered_get(process, FACT_SERVICE, &service));
    TRY(discovered_get(process, FACT_CONTAINER, &container));
    TRY(discovered_get(process, FACT_CGROUP, &cgroup));
    TRY(discovered_get(process, FACT_UNIT, &unit));
    /* However many names others make up, one of systemd's services keeps its own. */
    if (!text_equal(service, name_of_service(unit)))
        TRY(name_quota_apply(&targets->names, clock_now_ns(CLOCK_MONOTONIC), &service));
    container.length = MIN(container.length, SHORT_CONTAINER_DIGITS);
    CLEANUP(buffer_deinit) struct buffer lasting_unit = {0};
    append_lasting_unit(&lasting_unit, unit);
    TRY_ALLOC(!lasting_unit.failed);

    TRY(label_set_put_all(labels, &targets->host_labels));
    TRY(label_set_put(labels, text_of(LABEL_SERVICE), service));
    TRY(label_set_put(labels, text_of("container_id"), container));
    TRY(label_set_put(labels, text_of("cgroup"), lasting_cgroup(cgroup)));
    return label_set_put(labels, text_of("systemd_unit"), buffer_text(&lasting_unit));
}

static struct error *label_by_rules(const struct selection *selection, struct discovered *process,
                                    struct label_set *labels, bool *wanted_ret)
{
    TRY(selection_match(selection, process, labels, wanted_ret));
    if (!*wanted_ret && !selection->takes_all)
        return NULL;
    TRY(*wanted_ret ? name_service(labels)
                    : label_set_put(labels, text_of(LABEL_SERVICE), text_of("ebpf/unspecified")));
    remove_private(labels, true);
    TRY(chain_apply(selection->chain, labels, wanted_ret));
    return name_service(labels); /* in case those rules have removed it */
}

static struct error *ask_profiler(struct config_targets *targets, size_t profiler, struct discovered *process,
                                  struct config_choices *choices)
{
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    bool wanted = true;
    TRY(targets->is_default ? label_by_default(targets, process, &labels)
                            : label_by_rules(&targets->selections.items[profiler], process, &labels, &wanted));
    if (!wanted)
        return NULL;
    TRY(make_sendable(&labels));
    TRY_ALLOC(VECTOR_PUSH(&choices->choices, (struct config_choice){.profiler = profiler, .labels = labels}));
    labels = (struct label_set){0};
    return NULL;
}

static struct error *choose(const struct config *config, struct discovered *process, struct config_choices *choices)
{
    for (size_t i = 0; i < config->profilers.count; i++) {
        struct error *error = ask_profiler(config->targets, i, process, choices);
        if (error && error->code == ENOMEM)
            return error;
        if (choices->failure)
            error_free(error);
        else
            choices->failure = error_wrap(error, "process %u is not profiled by pyroscope.ebpf.%s", process->pid,
                                          config->profilers.items[i].name);
    }
    return NULL;
}

struct error *config_choose(struct config *config, uint32_t pid, uint32_t parent_pid, const char *executable,
                            struct config_choices *choices)
{
    CLEANUP(discovered_deinit) struct discovered process;
    if (!discovered_init(&process, config->targets->proc_root, pid, parent_pid, executable))
        return NULL;
    return choose(config, &process, choices);
}

struct error *config_choose_fork(struct config *config, uint32_t pid, uint32_t parent_pid, const char *executable,
                                 struct config_choices *choices)
{
    CLEANUP(discovered_deinit) struct discovered process;
    if (!discovered_init(&process, config->targets->proc_root, pid, parent_pid, executable))
        return NULL;
    discovered_as_fork(&process);
    return choose(config, &process, choices);
}

static struct error *visit_process(struct config *config, uint32_t pid, config_visitor *visit, void *context)
{
    CLEANUP(discovered_deinit) struct discovered process;
    if (!discovered_init(&process, NULL, pid, 0, NULL))
        return NULL;
    CLEANUP(config_choices_deinit) struct config_choices choices = {0};
    struct text executable;
    TRY(discovered_get(&process, FACT_EXE, &executable));
    TRY(choose(config, &process, &choices));
    return choices.choices.count || choices.failure ? visit(context, pid, executable.bytes, &choices) : NULL;
}

struct error *config_list(struct config *config, config_visitor *visit, void *context)
{
    CLEANUP(id_list_deinit) struct id_list processes = {0};
    TRY(proc_list_processes(&processes));
    id_list_sort(&processes);
    VECTOR_EACH(pid, &processes.ids)
        TRY(visit_process(config, *pid, visit, context));
    return NULL;
}
