/* A command, and the table of options from which its parsing, help, man page and completion come. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct page;

enum exit_status {
    STATUS_DONE = 0,
    STATUS_FINDING = 1,
    STATUS_ERROR = 2
};

struct string_list {
    VECTOR(const char *) strings;
};

struct given_option {
    char letter;
    const char *value; /* NULL if it takes none */
};

/* Options whose order among one another matters. */
struct option_sequence {
    VECTOR(struct given_option) given;
};

/* Where an option stood among the operands. */
struct operand_mark {
    bool given;
    size_t operands_before;
};

/* What an option takes, and the type of the field that receives it. */
enum option_type {
    OPTION_FLAG,        /* bool; one that has an `argument` also takes =true and =false */
    OPTION_MARK,        /* struct operand_mark: it takes no value, and divides the operands */
    OPTION_STRING,      /* const char * */
    OPTION_PATTERN,     /* const char *: a regular expression; a second is refused, lest the first be dropped unseen */
    OPTION_STRINGS,     /* struct string_list: the option may be repeated */
    OPTION_NUMBER,      /* uint64_t */
    OPTION_DURATION,    /* uint64_t, in nanoseconds, above zero */
    OPTION_IN_SEQUENCE, /* struct option_sequence, shared by several; each takes a value if it names an argument */
};

struct command_option {
    const char *name; /* without its dashes; "" if it has only a letter; NULL ends a table */
    char letter;      /* or 0 */
    enum option_type type;
    size_t offset;        /* of the field in the group's settings */
    const char *argument; /* its name in the help, such as "FILE" */
    const char *help;     /* NULL keeps the option out of the help, the man page and completion */
    const char *choices;  /* for completion, as in "a, b or c"; without them, argument.c goes by `argument` */
};

/* Options that several commands share are a group, with a struct of their own inside each command's settings. */
struct option_group {
    const char *title; /* NULL ends a list */
    const struct command_option *options;
    size_t offset; /* of the group's settings in the command's */
};

struct command {
    const char *name;
    const char *summary;  /* one line */
    const char *usage;    /* what follows "dwell NAME" */
    const char *operand;  /* for completion: named like an option's argument; may be NULL */
    const char *examples; /* whole lines */
    const struct option_group *groups;
    size_t settings_bytes;
    bool launches; /* the first operand begins a program's own command line, so options end there */

    /* Adds to the help what only another table knows, such as a list of formats. May be NULL. */
    void (*explain)(struct page *page);

    /* `settings` is zero but for the options given. `operands` ends in NULL. Returns the exit status. */
    int (*run)(void *settings, size_t operand_count, char **operands);
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_OPTION(group, option, command)                                                          \
    for (const struct option_group *group = (command)->groups; (group) && (group)->title; (group)++) \
        for (const struct command_option *option = (group)->options; (option)->name; (option)++)
// NOLINTEND(bugprone-macro-parentheses)

/* Prints "dwell: " and the message, with control bytes escaped, on standard error. Frees the error. */
int command_fail(struct error *error); /* returns STATUS_ERROR */

/* Prints "dwell: " and a line of advice or progress likewise. */
PRINTF_LIKE(1, 2) void command_note(const char *format, ...);

extern const struct command record_command, report_command, waits_command, export_command, info_command, doctor_command,
    annotate_command, symbolize_command, top_command, view_command, diff_command, agent_command, query_command,
    serve_command, trace_command, list_command, stat_command;
