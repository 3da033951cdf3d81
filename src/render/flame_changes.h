/* What a differential flame graph has beside an ordinary one. A frame's width is its mean cost on the two sides. */
#pragma once

#include "base/buffer.h"
#include "render/flame_tree.h"

/* The colour of a change. Where nothing can be judged, every change has one. */
enum flame_kind flame_change_kind(const struct change *change, unsigned *shade_ret);

/* The lines of a node's tooltip after its name, as XML text. */
void flame_append_change(struct buffer *svg, const struct flame_tree *tree, uint32_t node);

/* The members of the FlameData of web/flame/tree.js that only a comparison has, each followed by a comma. */
void flame_append_changes(struct buffer *svg, const struct flame_tree *tree);
