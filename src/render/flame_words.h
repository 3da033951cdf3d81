/* What a flame graph says in words, appended as XML text. web/flame/tree.js writes its numbers the same way. */
#pragma once

#include "base/buffer.h"
#include "render/flame_tree.h"

/* "1,234", "12.30 ms" or "1.50 MiB". */
void flame_append_value(struct buffer *svg, double value, enum metric_unit unit);

/* A percentage that never rounds a part to nothing or to the whole. */
void flame_append_share(struct buffer *svg, double share);

/* What was recorded: the total, the rate, and the share of truncated stacks. */
void flame_append_facts(struct buffer *svg, const struct flame_tree *tree);

/* What the picture is missing or could be mistaken for. Mostly nothing. */
void flame_append_caveats(struct buffer *svg, const struct flame_tree *tree);
