#include "runtime/options.h"

#include <stdio.h>

#include "runtime/command_scan.h"
#include "runtime/jvm/jvm.h"
#include "runtime/node/launch.h"

struct recipe {
    const char *variable, *options;
    runtime_options_judge *judge;
};

static enum runtime_options_verdict judge_java(char *const *command, bool is_forced, struct warnings *notes)
{
    (void)notes;
    static const char *const programs[] = {"java", "javac", "mvn", "mvnw", "gradle", "gradlew", "sbt", NULL};
    struct command_scan scan = {.programs = programs, .kind = &jvm_runtime};
    command_scan_run(&scan, command);
    return scan.leads_to_runtime || is_forced ? RUNTIME_OPTIONS_ADD : RUNTIME_OPTIONS_WITHHOLD;
}

static const struct recipe recipes[RUNTIME_OPTIONS_COUNT] = {
    [RUNTIME_OPTIONS_NODE] = {"NODE_OPTIONS", NODE_NAMING_OPTIONS, node_judge_launch},
    [RUNTIME_OPTIONS_JVM] = {"JAVA_TOOL_OPTIONS", JVM_DEBUG_OPTIONS, judge_java},
};

struct error *runtime_options_choose(struct runtime_options *options, enum runtime_options_policy policy,
                                     char *const *command)
{
    size_t count = 0;
    for (unsigned i = 0; policy != RUNTIME_OPTIONS_NEVER && i < ARRAY_SIZE(recipes); i++) {
        const struct recipe *recipe = &recipes[i];
        const char *users = getenv(recipe->variable);
        users = users ? users : "";
        if (strstr(users, recipe->options))
            continue;
        enum runtime_options_verdict verdict =
            recipe->judge(command, policy == RUNTIME_OPTIONS_ALWAYS, &options->notes);
        if (verdict == RUNTIME_OPTIONS_WITHHOLD)
            continue;
        /* Of two options that disagree, the later one wins. */
        char *variable;
        TRY_ALLOC(asprintf(&variable, "%s=%s%s%s", recipe->variable, recipe->options, *users ? " " : "", users) >= 0);
        options->variables[count++] = variable;
        warnings_add(&options->notes, "added %s to %s, which `--runtime-options never` leaves alone", recipe->options,
                     recipe->variable);
        if (verdict == RUNTIME_OPTIONS_ADD_AND_TIDY)
            options->added |= 1U << i;
    }
    return NULL;
}

void runtime_options_deinit(struct runtime_options *options)
{
    for (char **variable = options->variables; *variable; variable++)
        free(*variable);
    warnings_deinit(&options->notes);
}
