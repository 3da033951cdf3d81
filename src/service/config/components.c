/* Builds each component once, and sooner if another refers to it, so that their order does not matter. */
#include "service/config/components.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"

#define COMPONENT_LIMIT 256
#define CONTENT_LIMIT_BYTES MIB

struct component_type {
    const char *name;
    const char *export;
    component_builder *build;
};

struct component {
    const struct component_type *type;
    struct node *block;
    const char *id; /* TYPE.LABEL */
    enum {
        UNBUILT,
        BUILDING,
        BUILT
    } state;
    struct value export;
};

struct builder {
    struct evaluator evaluator;
    struct warnings *warnings;
    struct config *config;
    struct component *components;
    size_t count;
};

static struct error *read_content(struct pool *pool, const char *path, struct value *ret)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_system(errno, "%s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    TRY(file_read(path, CONTENT_LIMIT_BYTES, &content));
    if (strlen(buffer_string(&content)) != content.length)
        return error_new("%s is not text", path);
    return value_of_buffer(pool, &content, ret);
}

static struct error *build_local_file(struct arguments *arguments, struct config *config, struct value *export_ret)
{
    (void)config;
    const char *path = "";
    bool is_secret;
    argument_require(arguments, "filename");
    argument_string(arguments, "filename", &path);
    argument_bool(arguments, "is_secret", &is_secret);
    arguments_ignore(arguments, "detector poll_frequency", "has no effect: the file is read again at a reload");
    TRY(arguments_finish(arguments));
    return error_place(read_content(arguments->evaluator->pool, path, export_ret), arguments->block->position);
}

static const struct component_type types[] = {
    {"discovery.process", "targets", build_discovery_process},
    {"discovery.relabel", "output", build_discovery_relabel},
    {"local.file", "content", build_local_file},
    {"pyroscope.ebpf", "", build_pyroscope_ebpf},
    {"pyroscope.relabel", "receiver", build_pyroscope_relabel},
    {"pyroscope.write", "receiver", build_pyroscope_write},
};

static struct error *build(struct builder *builder, struct component *component)
{
    if (component->state == BUILT)
        return NULL;
    component->state = BUILDING;
    struct arguments arguments = {
        .evaluator = &builder->evaluator, .warnings = builder->warnings, .block = component->block};
    TRY(component->type->build(&arguments, builder->config, &component->export));
    component->state = BUILT;
    return NULL;
}

static struct component *find_component(const struct builder *builder, struct text id)
{
    for (size_t i = 0; i < builder->count; i++) {
        if (text_equal(text_of(builder->components[i].id), id))
            return &builder->components[i];
    }
    return NULL;
}

static struct error *find_export(void *context, const char *name, struct position position, struct value *ret)
{
    struct builder *builder = context;
    const char *dot = strrchr(name, '.');
    struct component *component = find_component(builder, text_of(name));
    if (!component && dot)
        component = find_component(builder, (struct text){name, (size_t)(dot - name)});
    if (!component)
        return NULL;
    const char *export = component->type->export, *asked = name + strlen(component->id);
    if (!*export)
        return error_at(position, "%s exports nothing", component->id);
    if (!*asked || strcmp(asked + 1, export) != 0)
        return error_at(position, "expected %s.%s", component->id, export);
    if (component->state == BUILDING)
        return error_at(position, "%s depends on itself through this reference", component->id);
    TRY(build(builder, component));
    *ret = component->export;
    return NULL;
}

static bool is_about_alloy_itself(const char *name)
{
    static const char *const names[] = {"logging", "tracing", "livedebugging", "http"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

static struct error *declare(struct builder *builder, struct node *block)
{
    struct position at = block->position;
    if (block->kind != NODE_BLOCK)
        return error_at(at, "the attribute %s is outside any component", block->text);
    if (is_about_alloy_itself(block->text)) {
        warnings_add(builder->warnings, "%s:%u:%u: %s has no effect", at.file, at.line, at.column, block->text);
        return NULL;
    }
    struct component component = {.type = types, .block = block};
    while (strcmp(component.type->name, block->text) != 0) {
        if (++component.type == types + ARRAY_SIZE(types))
            return error_at(at,
                            "%.80s is not supported; dwell has discovery.process, discovery.relabel, local.file, "
                            "pyroscope.ebpf, pyroscope.relabel and pyroscope.write",
                            block->text);
    }
    if (!block->label)
        return error_at(at, "%s needs a label, such as \"default\"", block->text);
    if (builder->count == COMPONENT_LIMIT)
        return error_at(at, "more than the limit of %d components", COMPONENT_LIMIT);

    CLEANUP(buffer_deinit) struct buffer id = {0};
    buffer_printf(&id, "%s.%s", block->text, block->label);
    TRY_ALLOC(!id.failed);
    const struct component *twin = find_component(builder, buffer_text(&id));
    if (twin)
        return error_at(at, "%s is already declared at %s:%u", twin->id, twin->block->position.file,
                        twin->block->position.line);
    TRY(error_place(pool_copy(builder->evaluator.pool, buffer_text(&id), &component.id), at));
    builder->components[builder->count++] = component;
    return NULL;
}

struct error *build_components(struct pool *pool, const struct node *root, struct warnings *warnings,
                               struct config *config)
{
    AUTO_FREE struct component *components = calloc(COMPONENT_LIMIT, sizeof(*components));
    TRY_ALLOC(components);
    struct builder builder = {
        .evaluator = {.pool = pool, .find_export = find_export, .context = &builder},
        .warnings = warnings,
        .config = config,
        .components = components,
    };
    for (struct node *block = root->first; block; block = block->next)
        TRY(declare(&builder, block));
    for (size_t i = 0; i < builder.count; i++)
        TRY(build(&builder, &components[i]));
    return NULL;
}
