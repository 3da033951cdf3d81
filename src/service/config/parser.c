#include "service/config/parser.h"

#include "base/buffer.h"

#define NESTING_LIMIT 64
#define POWER_PRECEDENCE 6

struct parser {
    struct scanner scanner;
    struct token token; /* the next one */
    unsigned depth;
};

static struct error *parse_expression(struct parser *parser, int least_precedence, struct node **ret);
static struct error *parse_statements(struct parser *parser, struct node *block);

static struct error *advance(struct parser *parser)
{
    return scanner_next(&parser->scanner, &parser->token);
}

static bool is_at(const struct parser *parser, const char *symbol)
{
    return parser->token.kind == TOKEN_SYMBOL && strcmp(parser->token.text, symbol) == 0;
}

static struct error *expected(const struct parser *parser, const char *what)
{
    static const char *const names[TOKEN_SYMBOL + 1] = {
        [TOKEN_END] = "the end of the file", [TOKEN_NEWLINE] = "the end of the line", [TOKEN_STRING] = "a string"};
    const struct token *token = &parser->token;
    if (names[token->kind])
        return error_at(token->position, "expected %s, found %s", what, names[token->kind]);
    return error_at(token->position, "expected %s, found '%s'", what, token->text);
}

static struct error *skip(struct parser *parser, const char *symbol)
{
    return is_at(parser, symbol) ? advance(parser) : expected(parser, symbol);
}

static struct error *descend(struct parser *parser)
{
    if (++parser->depth > NESTING_LIMIT)
        return error_at(parser->token.position, "nested deeper than the limit of %d", NESTING_LIMIT);
    return NULL;
}

static void adopt(struct node *parent, struct node *child)
{
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->count++;
}

/* Makes a node of the next token. */
static struct error *take(struct parser *parser, enum node_kind kind, struct node **ret)
{
    TRY(error_place(POOL_NEW(parser->scanner.pool, 1, ret), parser->token.position));
    **ret = (struct node){.kind = kind, .position = parser->token.position, .text = parser->token.text};
    return advance(parser);
}

/* Likewise, with `*node` as its first child, whose place it takes. */
static struct error *take_around(struct parser *parser, enum node_kind kind, struct node **node)
{
    struct node *child = *node;
    TRY(take(parser, kind, node));
    adopt(*node, child);
    (*node)->position = child->position;
    return NULL;
}

static struct error *parse_child(struct parser *parser, int least_precedence, struct node *parent)
{
    struct node *child;
    TRY(parse_expression(parser, least_precedence, &child));
    adopt(parent, child);
    return NULL;
}

static struct error *parse_field(struct parser *parser, struct node *object)
{
    if (parser->token.kind != TOKEN_NAME && parser->token.kind != TOKEN_STRING)
        return expected(parser, "a field's name");
    struct node *field;
    TRY(take(parser, NODE_ATTRIBUTE, &field));
    adopt(object, field);
    TRY(skip(parser, "="));
    return parse_child(parser, 0, field);
}

static struct error *parse_list(struct parser *parser, struct node *list, const char *closer)
{
    while (!is_at(parser, closer)) {
        TRY(list->kind == NODE_OBJECT ? parse_field(parser, list) : parse_child(parser, 0, list));
        if (!is_at(parser, closer))
            TRY(is_at(parser, ",") ? advance(parser) : expected(parser, "a comma"));
    }
    return advance(parser);
}

static struct error *parse_primary(struct parser *parser, struct node **ret)
{
    enum token_kind kind = parser->token.kind;
    if (kind == TOKEN_NAME || kind == TOKEN_NUMBER || kind == TOKEN_STRING)
        return take(parser, kind == TOKEN_NAME ? NODE_NAME : kind == TOKEN_NUMBER ? NODE_NUMBER : NODE_STRING, ret);
    if (is_at(parser, "(")) {
        TRY(advance(parser));
        TRY(parse_expression(parser, 0, ret));
        return skip(parser, ")");
    }
    bool is_array = is_at(parser, "[");
    if (!is_array && !is_at(parser, "{"))
        return expected(parser, "a value");
    TRY(take(parser, is_array ? NODE_ARRAY : NODE_OBJECT, ret));
    return parse_list(parser, *ret, is_array ? "]" : "}");
}

static struct error *parse_operand(struct parser *parser, struct node **ret)
{
    if (is_at(parser, "!") || is_at(parser, "-")) {
        TRY(take(parser, NODE_UNARY, ret));
        return parse_child(parser, POWER_PRECEDENCE + 1, *ret);
    }
    TRY(parse_primary(parser, ret));
    for (;;) {
        if (is_at(parser, ".")) {
            TRY(advance(parser));
            TRY(parser->token.kind == TOKEN_NAME ? take_around(parser, NODE_FIELD, ret) : expected(parser, "a name"));
        } else if (is_at(parser, "[")) {
            TRY(take_around(parser, NODE_INDEX, ret));
            TRY(parse_child(parser, 0, *ret));
            TRY(skip(parser, "]"));
        } else if (is_at(parser, "(")) {
            TRY(take_around(parser, NODE_CALL, ret));
            TRY(parse_list(parser, *ret, ")"));
        } else {
            return NULL;
        }
    }
}

/* Of the next token as a binary operator, or -1. */
static int precedence(const struct parser *parser)
{
    static const struct {
        const char *symbol;
        int precedence;
    } operators[] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<", 3}, {"<=", 3}, {">", 3},
                     {">=", 3}, {"+", 4},  {"-", 4},  {"*", 5},  {"/", 5}, {"%", 5},  {"^", POWER_PRECEDENCE}};
    for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
        if (is_at(parser, operators[i].symbol))
            return operators[i].precedence;
    }
    return -1;
}

static struct error *parse_expression(struct parser *parser, int least_precedence, struct node **ret)
{
    TRY(descend(parser));
    TRY(parse_operand(parser, ret));
    for (int found; (found = precedence(parser)) >= least_precedence;) {
        TRY(take_around(parser, NODE_BINARY, ret));
        TRY(parse_child(parser, found + (found != POWER_PRECEDENCE), *ret)); /* powers group to the right */
    }
    parser->depth--;
    return NULL;
}

static struct error *parse_dotted_name(struct parser *parser, struct node *block)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s", block->text);
    while (is_at(parser, ".")) {
        TRY(advance(parser));
        if (parser->token.kind != TOKEN_NAME)
            return expected(parser, "a name");
        buffer_printf(&name, ".%s", parser->token.text);
        TRY(advance(parser));
    }
    TRY_ALLOC(!name.failed);
    return error_place(pool_copy(parser->scanner.pool, buffer_text(&name), &block->text), block->position);
}

static bool is_identifier(const char *text)
{
    static const char allowed[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return text[0] > '9' && text[strspn(text, allowed)] == '\0';
}

static struct error *parse_block(struct parser *parser, struct node *block)
{
    TRY(parse_dotted_name(parser, block));
    if (parser->token.kind == TOKEN_STRING) {
        block->label = parser->token.text;
        if (!is_identifier(block->label))
            return error_at(parser->token.position, "a label is letters, digits and _, and begins with no digit");
        TRY(advance(parser));
    }
    TRY(is_at(parser, "{") ? advance(parser) : expected(parser, block->label ? "{" : "= or {"));
    TRY(descend(parser));
    TRY(parse_statements(parser, block));
    parser->depth--;
    return is_at(parser, "}") ? advance(parser) : error_at(block->position, "%s has no closing }", block->text);
}

static bool ends_statements(const struct parser *parser)
{
    return parser->token.kind == TOKEN_END || is_at(parser, "}");
}

static struct error *parse_statements(struct parser *parser, struct node *block)
{
    while (!ends_statements(parser)) {
        if (parser->token.kind != TOKEN_NAME)
            return expected(parser, "the name of an attribute or a block");
        struct node *statement;
        TRY(take(parser, NODE_BLOCK, &statement));
        adopt(block, statement);
        if (is_at(parser, "=")) {
            statement->kind = NODE_ATTRIBUTE;
            TRY(advance(parser));
            TRY(parse_child(parser, 0, statement));
        } else {
            TRY(parse_block(parser, statement));
        }
        if (!ends_statements(parser))
            TRY(parser->token.kind == TOKEN_NEWLINE ? advance(parser) : expected(parser, "the end of the line"));
    }
    return NULL;
}

struct error *parse_file(struct pool *pool, const char *file, struct text text, struct node *root)
{
    struct parser parser = {.scanner = scanner_of(pool, file, text)};
    TRY(advance(&parser));
    TRY(parse_statements(&parser, root));
    return parser.token.kind == TOKEN_END ? NULL : error_at(parser.token.position, "this } closes nothing");
}
