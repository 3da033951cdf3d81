/* What the commands that read profiles share: the options that select and shape, and the loading of files. */
#pragma once

#include "analysis/view.h"
#include "cli/command.h"
#include "cli/downloads.h"

#define DEFAULT_PROFILE "profile.dwell"
#define READING_TITLE "Selecting and shaping"

struct metric_sources;

struct reading_settings {
    struct selection selection;
    const char *time;          /* "A..B", which loading puts into the selection */
    const char *demangle;      /* likewise */
    struct string_list labels; /* likewise */
    struct string_list debug_directories;
    const char *sysroot;
    struct download_settings downloads;
    bool shows_only_names;  /* of frames, unless the selection asks for more */
    bool takes_all_metrics; /* the command does, so loading must not select one that merged files have in common */
};

/* A group of options over a struct reading_settings. */
extern const struct command_option reading_options[];

/*
 * Reads and merges the files, or DEFAULT_PROFILE if there are none, and prints their warnings. It may set the
 * selection's metric, to a name that lasts as long as the profile.
 */
MUST_CHECK struct error *reading_load(struct reading_settings *settings, size_t path_count, const char *const *paths,
                                      struct profile **ret);

/* Fails for a trace without samples, and says what can show it. */
MUST_CHECK struct error *reading_need_samples(const struct profile *profile, const char *source);

/* reconcile_names(), with its note printed. */
MUST_CHECK struct error *reading_reconcile_names(struct metric_sources *sources, const char **metric);

/* What to call those files in a message or a heading. */
const char *reading_source(size_t path_count, const char *const *paths);

/* Fails unless `path`, the argument of `option`, is a directory. */
MUST_CHECK struct error *reading_check_directory(const char *option, const char *path);
