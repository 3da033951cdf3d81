/* Sorting a function's sampled addresses into the runs of code that hold them. Private to this folder. */
#pragma once

#include "analysis/annotation.h"

/* Fills in the bodies and the function's own cost. `depths` has the function's frames at each location. */
MUST_CHECK struct error *annotation_add_bodies(struct annotation *annotation, const struct depth_range *depths);
