/* Alloy's syntax as a tree. */
#pragma once

#include "service/config/scanner.h"

enum node_kind {
    NODE_BLOCK,     /* `text` "`label`" { children } */
    NODE_ATTRIBUTE, /* `text` = child; also a field of an object */
    NODE_NAME,
    NODE_NUMBER,
    NODE_STRING,
    NODE_ARRAY,
    NODE_OBJECT,
    NODE_FIELD, /* child.`text` */
    NODE_INDEX, /* child[child] */
    NODE_CALL,  /* child(children) */
    NODE_UNARY, /* `text` is the operator */
    NODE_BINARY,
};

struct node {
    enum node_kind kind;
    bool was_read; /* of a statement: some component has asked for it */
    struct position position;
    const char *text, *label;
    struct node *first, *last, *next; /* its children, and its sibling */
    size_t count;                     /* of children */
};

/* Adds a file's statements to the children of `root`. They are the pool's, and point to `file`. */
MUST_CHECK struct error *parse_file(struct pool *pool, const char *file, struct text text, struct node *root);
