#include "cli/argument.h"

#include "format/format.h"

static void add_words(struct buffer *words, const char *list)
{
    static const char separators[] = " ,|";
    for (list += strspn(list, separators); *list; list += strspn(list, separators)) {
        struct text word = {list, strcspn(list, separators)};
        if (!text_equal(word, text_of("or")) && !text_equal(word, text_of("and")))
            buffer_printf(words, "%s%.*s", words->length ? " " : "", (int)word.length, word.bytes);
        list += word.length;
    }
}

static enum argument_kind kind_of(const char *name, const char *choices, struct buffer *words)
{
    static const struct {
        const char *name;
        enum argument_kind kind;
    } kinds[] = {{"FILE", ARGUMENT_FILE},    {"OUT", ARGUMENT_FILE},          {"ELF", ARGUMENT_FILE},
                 {"DIR", ARGUMENT_FOLDER},   {"PATH", ARGUMENT_CGROUP},       {"PID[,PID]", ARGUMENT_PIDS},
                 {"EVENTS", ARGUMENT_WORDS}, {"NAME[,NAME]", ARGUMENT_WORDS}, {"KINDS", ARGUMENT_WORDS}};
    if (choices || strchr(name, '|')) {
        add_words(words, choices ? choices : name);
    } else if (strcmp(name, "FORMAT") == 0) {
        CLEANUP(buffer_deinit) struct buffer names = {0};
        format_list_names(&names, true);
        words->failed |= names.failed;
        add_words(words, buffer_string(&names));
    }
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    }
    return words->length ? ARGUMENT_WORD : ARGUMENT_TEXT;
}

enum argument_kind argument_of_option(const struct command_option *option, struct buffer *words)
{
    buffer_clear(words);
    return option->argument ? kind_of(option->argument, option->choices, words) : ARGUMENT_NONE;
}

enum argument_kind argument_of_operands(const struct command *command, struct buffer *words)
{
    buffer_clear(words);
    if (command->launches)
        return ARGUMENT_COMMAND;
    return command->operand ? kind_of(command->operand, NULL, words) : ARGUMENT_TEXT;
}
