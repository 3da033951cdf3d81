/* The words for an instruction, and for where in the source it comes from. A buffer's contents are replaced. */
#pragma once

#include "analysis/annotation.h"
#include "render/page.h"

/* "call    memcpy@plt", "jne     11a0 ↑", "mov     eax, [counter]". */
void describe_instruction(struct buffer *words, const struct page *page,
                          const struct annotated_instruction *instruction);

/* "23 › parse:12 › kernel:6", for places outermost first. Calls in the middle are left out to fit `columns`. */
void describe_places(struct buffer *words, struct page *page, const struct source_place *places, size_t count,
                     size_t columns);

/* Whether two instructions of a body come from the same line, through the same inlined calls. */
bool same_places(const struct annotated_body *body, const struct annotated_instruction *a,
                 const struct annotated_instruction *b);

/* A function without its scope and template arguments: "std::vector<int>::push_back<T>" gives "push_back". */
struct text short_name(const char *name);
