#include "render/flame_changes.h"

#include <math.h>

#include "render/diff_words.h"

/* The ratios of the larger cost to the smaller from which the second and third shades begin. */
#define MIDDLE_RATIO 1.25
#define STRONG_RATIO 2

enum flame_kind flame_change_kind(const struct change *change, unsigned *shade_ret)
{
    double base = fabs(change->costs[SIDE_BASE]), next = fabs(change->costs[SIDE_NEW]);
    *shade_ret = 0;
    if (isnan(change->p_value) ? change_growth(change) == 0 : !change->significant)
        return FLAME_SAME;
    if (base == 0 || next == 0)
        return base == 0 ? FLAME_APPEARED : FLAME_VANISHED;
    double ratio = MAX(base, next) / MIN(base, next);
    *shade_ret = (ratio >= MIDDLE_RATIO) + (ratio >= STRONG_RATIO);
    return change_growth(change) > 0 ? FLAME_GREW : FLAME_SHRANK;
}

void flame_append_change(struct buffer *svg, const struct flame_tree *tree, uint32_t node)
{
    const struct diff *diff = tree->diff;
    uint32_t call = tree->nodes.items[node].call;
    if (call == FLAME_NO_CALL)
        return;
    const struct change *change = &tree->changes[call];
    buffer_printf(svg, "\ntotal %s to %s: %s (%s)", diff_cost(diff, change->costs[SIDE_BASE]).text,
                  diff_cost(diff, change->costs[SIDE_NEW]).text, diff_growth(diff, change_growth(change)).text,
                  diff_relative(change).text);
    if (judge_can_tell(&diff->judge))
        buffer_printf(svg, "\n%s noise: interval %s to %s", change->significant ? "beyond" : "within",
                      diff_growth(diff, change->low).text, diff_growth(diff, change->high).text);
}

void flame_append_changes(struct buffer *svg, const struct flame_tree *tree)
{
    const struct diff *diff = tree->diff;
    buffer_printf(svg, "\"shares\":%s,\n\"changes\":[", diff->options.normalize ? "true" : "false");
    VECTOR_EACH(node, &tree->nodes) {
        buffer_printf(svg, "%s", node == tree->nodes.items ? "" : ",\n");
        if (node->call == FLAME_NO_CALL) {
            buffer_printf(svg, "null");
            continue;
        }
        const struct change *change = &tree->changes[node->call];
        const double *selves = diff->selves[node->call];
        buffer_printf(svg, "[%.7g,%.7g,%.4g,%.4g", change->costs[SIDE_BASE], change->costs[SIDE_NEW], selves[SIDE_BASE],
                      selves[SIDE_NEW]);
        if (judge_can_tell(&diff->judge))
            buffer_printf(svg, ",%.4g,%.4g", change->low, change->high);
        buffer_printf(svg, "]");
    }
    buffer_printf(svg, "],\n");
}
