#include "cli/manual.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "cli/completion.h"
#include "cli/man_page.h"
#include "cli/output.h"

static struct error *make_folder(const char *folder, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%s%s", folder, name);
    TRY_ALLOC(!path.failed);
    if (mkdir(buffer_string(&path), 0777) != 0 && errno != EEXIST)
        return error_system(errno, "cannot make %s", buffer_string(&path));
    return NULL;
}

static struct error *write_file(const struct buffer *path, const struct buffer *text)
{
    CLEANUP(output_deinit) struct output output = {0};
    TRY_ALLOC(!path->failed);
    TRY(output_open(&output, buffer_string(path), false));
    return output_deliver(&output, text);
}

struct error *manual_write(const char *folder, const struct command *const *commands)
{
    static const struct {
        const char *name;
        void (*compose)(struct buffer *text, const struct command *const *commands);
    } files[] = {{"man1/dwell.1", man_page_of_dwell},
                 {"dwell.bash", completion_for_bash},
                 {"_dwell", completion_for_zsh},
                 {"dwell.fish", completion_for_fish}};
    TRY(make_folder(folder, ""));
    TRY(make_folder(folder, "/man1"));
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        CLEANUP(buffer_deinit) struct buffer path = {0};
        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_printf(&path, "%s/%s", folder, files[i].name);
        files[i].compose(&text, commands);
        TRY(write_file(&path, &text));
    }
    for (const struct command *const *command = commands; *command; command++) {
        CLEANUP(buffer_deinit) struct buffer path = {0};
        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_printf(&path, "%s/man1/dwell-%s.1", folder, (*command)->name);
        man_page_of_command(&text, *command);
        TRY(write_file(&path, &text));
    }
    return NULL;
}
