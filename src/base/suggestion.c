#include "base/suggestion.h"

enum {
    MAX_WORD_BYTES = 96
};

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(struct text a, struct text b)
{
    size_t costs[MAX_WORD_BYTES + 1][MAX_WORD_BYTES + 1];
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            size_t cost = i + j;
            if (i && j)
                cost = MIN(MIN(costs[i - 1][j], costs[i][j - 1]) + 1,
                           costs[i - 1][j - 1] + (a.bytes[i - 1] != b.bytes[j - 1]));
            if (i > 1 && j > 1 && a.bytes[i - 1] == b.bytes[j - 2] && a.bytes[i - 2] == b.bytes[j - 1])
                cost = MIN(cost, costs[i - 2][j - 2] + 1);
            costs[i][j] = cost;
        }
    }
    return costs[a.length][b.length];
}

void suggestion_consider(struct suggestion *suggestion, const char *word)
{
    size_t typed = suggestion->typed.length, length = strlen(word), limit = (length + 1) / 3;
    if (MAX(typed, length) > MAX_WORD_BYTES || MAX(typed, length) - MIN(typed, length) > limit)
        return;
    size_t distance = edit_distance(suggestion->typed, text_of(word));
    if (distance <= limit && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
