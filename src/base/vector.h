/* Growable arrays. A zeroed vector is empty, and growth moves the items. */
#pragma once

#include "base/cleanup.h"

#define VECTOR(type)                                          \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity;                               \
    }

/* Makes room for `extra` more items. False when memory runs out, with the vector unchanged. */
#define VECTOR_RESERVE(vector, extra)                                             \
    ((vector)->capacity - (vector)->count >= (size_t)(extra) ||                   \
     vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count, (extra), \
                 sizeof(__typeof__(*(vector)->items))))

/* Appends a value, which may be a compound literal. False when memory runs out. */
#define VECTOR_PUSH(vector, ...) \
    (VECTOR_RESERVE(vector, 1) && ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* Loops with `item` pointing at each item. */
#define VECTOR_EACH(item, vector)                                                     \
    for (__auto_type item = (vector)->items; /* NOLINT(bugprone-macro-parentheses) */ \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                                                              \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare) \
                         : (void)0)

/* Releases any vector and leaves it empty. Also a guard: CLEANUP(vector_deinit). */
void vector_deinit(void *vector);

MUST_CHECK bool vector_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t item_bytes);
