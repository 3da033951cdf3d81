/* The input is an agent's configuration, then a process's command line and its cgroup file, which it is to judge. */
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"
#include "service/config/control_group.h"
#include "service/config/service_name.h"
#include "service/config/targets.h"

static struct text next_text(struct cursor *input)
{
    struct cursor part = next_part(input);
    return cursor_left(&part) ? (struct text){(const char *)part.at, cursor_left(&part)} : text_of("");
}

static void judge(const struct config *config, struct text arguments, struct text cgroups)
{
    CLEANUP(discovered_deinit) struct discovered process;
    REQUIRE(discovered_init(&process, "/nonexistent", 1, 0, "/usr/bin/python3"));
    buffer_append(&process.arguments.contents, arguments.bytes, arguments.length);
    buffer_append(&process.cgroup.contents, cgroups.bytes, cgroups.length);
    process.arguments.was_read = process.cgroup.was_read = true;
    VECTOR_EACH(selection, &config->targets->selections) {
        CLEANUP(label_set_deinit) struct label_set labels = {0};
        bool found;
        succeeds(selection_match(selection, &process, &labels, &found)
                     ?: chain_apply(selection->chain, &labels, &found));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_of(bytes, size);
    struct text text = next_text(&input), arguments = next_text(&input), cgroups = next_text(&input);

    CLEANUP(buffer_deinit) struct buffer name = {0};
    name_program(&name, "/usr/bin/python3", arguments);
    REQUIRE(name.length > 0);
    append_lasting_unit(&name, control_group_unit(control_group_path(cgroups)));
    touch(lasting_cgroup(control_group_path(cgroups)));

    /* local.file and the attributes that end in _file would open whatever the input names. */
    if (memmem(text.bytes, text.length, "filename", 8) || memmem(text.bytes, text.length, "_file", 5))
        return 0;
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(file_write_all(fd, text.bytes, text.length) == 0);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    CLEANUP(error_free_pointer) struct error *error = config_load(path, &warnings, &config);
    if (error)
        REQUIRE(string_starts_with(error->message, path));
    else
        judge(config, arguments, cgroups);
    return 0;
}
