/* What a flame graph says in words, appended as XML text. */
#pragma once

#include "base/buffer.h"
#include "render/flame_tree.h"

/* A percentage with two decimals, since a pixel is less than 0.1%. A part is never rounded to nothing or the whole. */
void flame_append_share(struct buffer *svg, double share);

/* What was recorded: the total, the rate, and the share of truncated stacks. */
void flame_append_facts(struct buffer *svg, const struct flame_tree *tree);

/* What the picture is missing or could be mistaken for. Mostly nothing. */
void flame_append_caveats(struct buffer *svg, const struct flame_tree *tree);
