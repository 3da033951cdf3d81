/* What `dwell doctor` prints. */
#pragma once

#include "analysis/diagnosis.h"
#include "render/page.h"

void doctor_draw(struct page *page, const struct diagnosis *diagnosis);
void doctor_write_json(struct buffer *buffer, const struct diagnosis *diagnosis);
