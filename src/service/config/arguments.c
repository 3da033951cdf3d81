#include "service/config/arguments.h"

#include "base/clock.h"

static struct node *find_from(struct node *statement, const char *name)
{
    while (statement && strcmp(statement->text, name) != 0)
        statement = statement->next;
    return statement;
}

/* The place of `word` among `words`, or -1. */
static int word_index(const char *words, const char *word)
{
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        if (text_equal((struct text){words, length}, text_of(word)))
            return index;
        words += length + (words[length] == ' ');
    }
    return -1;
}

static bool remember(struct arguments *arguments, struct error *error)
{
    if (arguments->error)
        error_free(error);
    else
        arguments->error = error;
    return !arguments->error;
}

static struct position position_of(const struct arguments *arguments, const char *name)
{
    return (find_from(arguments->block->first, name) ?: arguments->block)->position;
}

bool argument_check(struct arguments *arguments, const char *name, struct error *error)
{
    if (!error)
        return !arguments->error;
    return remember(arguments, error_place(error_wrap(error, "%s", name), position_of(arguments, name)));
}

void argument_warn(struct arguments *arguments, const char *name, const char *warning)
{
    struct position at = position_of(arguments, name);
    warnings_add(arguments->warnings, "%s:%u:%u: %s %s", at.file, at.line, at.column, name, warning);
}

/* Null counts as not set. */
static bool evaluate_attribute(struct arguments *arguments, const char *name, struct value *ret)
{
    struct node *attribute = find_from(arguments->block->first, name);
    if (!attribute || arguments->error)
        return false;
    attribute->was_read = true;
    if (attribute->kind != NODE_ATTRIBUTE)
        return remember(arguments, error_at(attribute->position, "%s is an attribute: write %s = ...", name, name));
    return remember(arguments, evaluate(arguments->evaluator, attribute->first, ret)) && ret->kind != VALUE_NULL;
}

bool argument_value(struct arguments *arguments, const char *name, enum value_kind kind, struct value *ret)
{
    struct value value;
    if (!evaluate_attribute(arguments, name, &value) || !argument_check(arguments, name, value_expect(&value, kind)))
        return false;
    *ret = value;
    return true;
}

bool argument_bool(struct arguments *arguments, const char *name, bool *ret)
{
    struct value value;
    if (!argument_value(arguments, name, VALUE_BOOL, &value))
        return false;
    *ret = value.truth;
    return true;
}

bool argument_string(struct arguments *arguments, const char *name, const char **ret)
{
    struct value value;
    return evaluate_attribute(arguments, name, &value) &&
           argument_check(arguments, name, value_to_string(arguments->evaluator->pool, &value, ret));
}

bool argument_copy(struct arguments *arguments, const char *name, char **ret)
{
    const char *string;
    if (!argument_string(arguments, name, &string) || !*string)
        return false;
    if (!argument_check(arguments, name, pool_charge(arguments->evaluator->pool, strlen(string))))
        return false;
    free(*ret);
    *ret = strdup(string);
    return remember(arguments, *ret ? NULL : error_no_memory());
}

static bool evaluate_number(struct arguments *arguments, const char *name, struct value *ret)
{
    struct value value;
    return evaluate_attribute(arguments, name, &value) && argument_check(arguments, name, value_to_number(&value, ret));
}

bool argument_integer(struct arguments *arguments, const char *name, uint64_t least, uint64_t most, uint64_t *ret)
{
    struct value number;
    if (!evaluate_number(arguments, name, &number))
        return false;
    double real = value_real(&number);
    if (real < (double)least || real > (double)most)
        return argument_check(arguments, name,
                              error_new("expected %llu to %llu", (unsigned long long)least, (unsigned long long)most));
    *ret = number.kind == VALUE_INTEGER ? (uint64_t)number.integer : (uint64_t)real;
    return true;
}

bool argument_real(struct arguments *arguments, const char *name, double *ret)
{
    struct value number;
    if (!evaluate_number(arguments, name, &number))
        return false;
    *ret = value_real(&number);
    return true;
}

bool argument_duration(struct arguments *arguments, const char *name, uint64_t least_ns, uint64_t *ns_ret)
{
    struct value value;
    if (!evaluate_attribute(arguments, name, &value) ||
        !argument_check(arguments, name, value_to_duration(&value, ns_ret)))
        return false;
    return *ns_ret >= least_ns ||
           argument_check(arguments, name, error_new("expected at least %gms", (double)least_ns / MILLISECOND_NS));
}

bool argument_choice(struct arguments *arguments, const char *name, const char *choices, unsigned *ret)
{
    const char *word;
    if (!argument_string(arguments, name, &word))
        return false;
    int index = word_index(choices, word);
    if (index < 0)
        return argument_check(arguments, name, error_new("\"%.40s\" is not one of: %s", word, choices));
    *ret = (unsigned)index;
    return true;
}

void argument_require(struct arguments *arguments, const char *name)
{
    if (!arguments->missing && !find_from(arguments->block->first, name))
        arguments->missing = name;
}

void arguments_ignore(struct arguments *arguments, const char *names, const char *warning)
{
    uint64_t seen = 0; /* a second of the same name stays unread, and so is an error */
    for (struct node *statement = arguments->block->first; statement; statement = statement->next) {
        int index = word_index(names, statement->text);
        if (index < 0 || seen >> index & 1)
            continue;
        seen |= UINT64_C(1) << index;
        statement->was_read = true;
        if (warning)
            argument_warn(arguments, statement->text, warning);
    }
}

void arguments_refuse(struct arguments *arguments, const char *names)
{
    for (struct node *statement = arguments->block->first; statement; statement = statement->next) {
        if (word_index(names, statement->text) >= 0)
            remember(arguments, error_at(statement->position, "%s is not supported", statement->text));
    }
}

bool arguments_enter(struct arguments *arguments, const char *name, struct arguments *inner)
{
    struct node *block = find_from(inner->block ? inner->block->next : arguments->block->first, name);
    if (!block || arguments->error)
        return false;
    if (block->kind != NODE_BLOCK || block->label)
        return remember(arguments, error_at(block->position, "%s is a block: write %s { ... }", name, name));
    block->was_read = true;
    *inner = (struct arguments){
        .evaluator = arguments->evaluator, .warnings = arguments->warnings, .block = block, .outer = arguments};
    return true;
}

void arguments_leave(struct arguments *inner)
{
    remember(inner->outer, arguments_finish(inner));
}

struct error *arguments_finish(struct arguments *arguments)
{
    if (arguments->error)
        return TAKE(arguments->error);
    const struct node *block = arguments->block;
    for (const struct node *statement = block->first; statement; statement = statement->next) {
        if (statement->was_read)
            continue;
        if (find_from(block->first, statement->text) != statement)
            return error_at(statement->position, "%s is given twice", statement->text);
        return error_at(statement->position, "%s has no %s %s", block->text,
                        statement->kind == NODE_BLOCK ? "block" : "attribute", statement->text);
    }
    return arguments->missing ? error_at(block->position, "%s needs %s", block->text, arguments->missing) : NULL;
}

struct error *labels_of_value(struct pool *pool, const struct value *object, struct label_set *labels)
{
    TRY(value_expect(object, VALUE_OBJECT));
    VALUE_EACH(field, object) {
        const char *string;
        TRY(error_wrap(value_to_string(pool, field, &string), "%.80s", field->key));
        TRY(pool_charge(pool, strlen(field->key) + strlen(string)));
        TRY(label_set_put(labels, text_of(field->key), text_of(string)));
    }
    return NULL;
}
