#include "service/config/evaluator.h"

#include "service/config/functions.h"
#include "service/config/operators.h"

enum {
    DEPTH_LIMIT = 256,   /* of operators and references together */
    MOST_NAME_PARTS = 4, /* discovery.relabel.LABEL.output */
};

/* Whether an expression is names with dots between them, and few enough to be the name of something. */
static bool is_dotted_name(const struct node *node)
{
    for (int parts = 1; parts < MOST_NAME_PARTS && node->kind == NODE_FIELD; parts++)
        node = node->first;
    return node->kind == NODE_NAME;
}

static void append_dotted_name(struct buffer *name, const struct node *node)
{
    if (node->kind == NODE_FIELD)
        append_dotted_name(name, node->first);
    buffer_printf(name, "%s%s", node->kind == NODE_FIELD ? "." : "", node->text);
}

static struct error *evaluate_name(struct evaluator *evaluator, const struct node *node, struct value *ret)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    append_dotted_name(&buffer, node);
    TRY_ALLOC(!buffer.failed);
    const char *name = buffer_string(&buffer);

    *ret = (struct value){.kind = VALUE_NULL};
    if (strcmp(name, "null") == 0)
        return NULL;
    if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0)
        *ret = value_of_bool(name[0] == 't');
    TRY(error_place(functions_find(evaluator->pool, name, ret), node->position));
    TRY(evaluator->find_export(evaluator->context, name, node->position, ret));
    if (ret->kind == VALUE_NULL)
        return error_at(node->position, "%s is neither a component's export nor a function that dwell has", name);
    return NULL;
}

/* A node's children, as an array. */
static struct error *evaluate_all(struct evaluator *evaluator, const struct node *parent, struct value *ret)
{
    struct value *items;
    TRY(error_place(value_create_list(evaluator->pool, VALUE_ARRAY, parent->count, ret, &items), parent->position));
    for (const struct node *child = parent->first; child; child = child->next)
        TRY(evaluate(evaluator, child, items++));
    return NULL;
}

static struct error *evaluate_object(struct evaluator *evaluator, const struct node *node, struct value *ret)
{
    if (node->count > VALUE_FIELD_LIMIT)
        return error_at(node->position, "an object has more than the limit of %d fields", VALUE_FIELD_LIMIT);
    struct value *items;
    TRY(error_place(value_create_list(evaluator->pool, VALUE_OBJECT, node->count, ret, &items), node->position));
    ret->count = 0;
    for (const struct node *field = node->first; field; field = field->next) {
        const struct value *earlier = value_find(ret, field->text); /* the later of two wins */
        struct value *item = &items[earlier ? (size_t)(earlier - items) : ret->count++];
        TRY(evaluate(evaluator, field->first, item));
        item->key = field->text;
    }
    return NULL;
}

static struct error *operate(struct pool *pool, const struct node *node, const struct value *operands,
                             struct value *ret)
{
    switch (node->kind) {
    case NODE_UNARY:
        return operate_unary(node->text, &operands[0], ret);
    case NODE_BINARY:
        return operate_binary(pool, node->text, &operands[0], &operands[1], ret);
    case NODE_INDEX:
        return operate_index(&operands[0], &operands[1], ret);
    case NODE_CALL:
        TRY(value_expect(&operands[0], VALUE_FUNCTION));
        struct value arguments = {.kind = VALUE_ARRAY, .items = operands + 1, .count = node->count - 1};
        return function_call(pool, operands[0].function, &arguments, ret);
    default:
        TRY(value_expect(&operands[0], VALUE_OBJECT));
        const struct value *field = value_find(&operands[0], node->text);
        if (!field)
            return error_new("the object has no field %s", node->text);
        *ret = *field;
        return NULL;
    }
}

static struct error *evaluate_node(struct evaluator *evaluator, const struct node *node, struct value *ret)
{
    if (is_dotted_name(node))
        return evaluate_name(evaluator, node, ret);
    struct value literal = value_of_string(node->text), operands;
    switch (node->kind) {
    case NODE_STRING:
        *ret = literal;
        return NULL;
    case NODE_NUMBER:
        return error_place(value_to_number(&literal, ret), node->position);
    case NODE_ARRAY:
        return evaluate_all(evaluator, node, ret);
    case NODE_OBJECT:
        return evaluate_object(evaluator, node, ret);
    default:
        TRY(evaluate_all(evaluator, node, &operands));
        return error_place(operate(evaluator->pool, node, operands.items, ret), node->position);
    }
}

struct error *evaluate(struct evaluator *evaluator, const struct node *expression, struct value *ret)
{
    if (evaluator->depth == DEPTH_LIMIT)
        return error_at(expression->position, "operators and references go deeper than the limit of %d", DEPTH_LIMIT);
    evaluator->depth++;
    struct error *error = evaluate_node(evaluator, expression, ret);
    evaluator->depth--;
    return error;
}
