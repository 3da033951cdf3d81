#include "cli/record_downloads.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/output.h"
#include "format/format.h"
#include "profile/writer.h"
#include "record/fetching.h"

static struct error *replace_recording(const char *path, const struct profile *profile)
{
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, path, true));
    TRY(profile_write(output.fd, path, profile));
    if (fdatasync(output.fd) != 0)
        return error_system(errno, "cannot write %s", path);
    return output_commit(&output);
}

/* Another recording may take the name while this one waits for a server. */
static struct error *check_unreplaced(const char *path, const struct stat *before)
{
    struct stat now;
    if (stat(path, &now) != 0 || now.st_dev != before->st_dev || now.st_ino != before->st_ino)
        return error_new("%s has been moved or replaced", path);
    return NULL;
}

static struct error *add_downloads(struct output_file *output, const struct export_request *exported,
                                   struct download_settings *settings, struct debug_search *search)
{
    struct stat result;
    if ((exported ? stat(output->path, &result) : fstat(output->fd, &result)) != 0)
        return error_system(errno, "%s", output->path);
    TRY(check_unreplaced(output->path, &result));
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(format_read(exported ? output->temporary.path : output->path, NULL, &warnings, &profile));
    temporary_file_deinit(&output->temporary);

    bool changed;
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, settings, search);
    TRY(fetching_complete(profile, search, &changed));
    status_line_remove(&downloads.line);
    if (!changed)
        return NULL;
    TRY(check_unreplaced(output->path, &result));
    return exported ? export_profile(profile, output->path, exported) : replace_recording(output->path, profile);
}

void record_add_downloads(struct output_file *output, const struct export_request *exported,
                          struct download_settings *settings, struct debug_search search)
{
    CLEANUP(error_free_pointer) struct error *error = add_downloads(output, exported, settings, &search);
    if (error)
        command_note("debuginfod: no names were added: %s", error->message);
}
