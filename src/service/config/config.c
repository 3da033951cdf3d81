#include "service/config/config.h"

#include <dirent.h>
#include <errno.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "service/config/components.h"

#define FILE_LIMIT_BYTES MIB

static struct error *create_empty(struct config **ret)
{
    AUTO_FREE struct config *config = calloc(1, sizeof(*config));
    TRY_ALLOC(config);
    TRY_ALLOC(config->targets = calloc(1, sizeof(*config->targets)));
    *ret = TAKE(config);
    return NULL;
}

void config_destroy(struct config *config)
{
    VECTOR_EACH(profiler, &config->profilers) {
        free(profiler->name);
        vector_deinit(&profiler->writers);
    }
    VECTOR_EACH(writer, &config->writers)
        config_writer_deinit(writer);
    vector_deinit(&config->profilers);
    vector_deinit(&config->writers);
    config_targets_destroy(config->targets);
    free(config);
}

static struct error *add_file(struct pool *pool, const char *path, struct node *root)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    TRY(file_read(path, FILE_LIMIT_BYTES, &contents));
    TRY(pool_copy(pool, text_of(path), &path));
    return parse_file(pool, path, buffer_text(&contents), root);
}

static int is_alloy_name(const struct dirent *entry)
{
    return text_ends_with(text_of(entry->d_name), ".alloy");
}

static struct error *add_entry(struct pool *pool, const char *folder, const char *name, struct node *root)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%s%s%s", folder, text_ends_with(text_of(folder), "/") ? "" : "/", name);
    TRY_ALLOC(!path.failed);
    return file_is_folder(path.bytes) ? NULL : add_file(pool, path.bytes, root);
}

static struct error *add_folder(struct pool *pool, const char *folder, struct node *root)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_alloy_name, alphasort);
    if (count < 0)
        return error_system(errno, "%s", folder);
    struct error *error = count ? NULL : error_new("%s: the folder has no *.alloy file", folder);
    for (int i = 0; i < count; i++) {
        error = error ?: add_entry(pool, folder, entries[i]->d_name, root);
        free(entries[i]);
    }
    return error;
}

struct error *config_load(const char *path, struct warnings *warnings, struct config **ret)
{
    CLEANUP(pool_deinit) struct pool pool = {0};
    struct node root = {0};
    TRY(file_is_folder(path) ? add_folder(&pool, path, &root) : add_file(&pool, path, &root));

    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    TRY(create_empty(&config));
    TRY(build_components(&pool, &root, warnings, config));
    if (!config->profilers.count)
        return error_new("%s: nothing to do: no pyroscope.ebpf forwards to a pyroscope.write", path);
    config->refresh_ns = config->refresh_ns ?: DEFAULT_REFRESH_NS;
    *ret = TAKE(config);
    return NULL;
}

struct error *config_create_default(const struct endpoint *endpoint, struct config **ret)
{
    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    TRY(create_empty(&config));
    config->refresh_ns = DEFAULT_REFRESH_NS;
    config->targets->is_default = true;
    struct utsname host;
    if (uname(&host) == 0)
        TRY(label_set_put(&config->targets->host_labels, text_of("host"), text_of(host.nodename)));

    TRY_ALLOC(VECTOR_PUSH(&config->writers, (struct config_writer){0}));
    struct config_writer *writer = config->writers.items;
    TRY_ALLOC((writer->name = strdup("default")) && VECTOR_PUSH(&writer->endpoints, (struct endpoint){0}));
    TRY(endpoint_copy(writer->endpoints.items, endpoint));

    struct config_profiler model = {
        .interval_ns = DEFAULT_INTERVAL_NS,
        .frequency_hz = DEFAULT_FREQUENCY_HZ,
        .kernel_frames = true,
        .demangle = DEMANGLE_SIMPLE,
    };
    TRY_ALLOC(VECTOR_PUSH(&config->profilers, model));
    struct config_profiler *profiler = config->profilers.items;
    TRY_ALLOC((profiler->name = strdup("default")) && VECTOR_PUSH(&profiler->writers, 0));
    *ret = TAKE(config);
    return NULL;
}
