/* What a trace is of, and what is missing from it. */
#pragma once

#include "analysis/trace/scope.h"
#include "render/json.h"
#include "render/page.h"

/* The lines above a table. */
void trace_draw_heading(struct page *page, const struct trace_scope *scope);

/* The lines of `dwell info`. */
void trace_draw_facts(struct page *page, const struct trace_scope *scope);

/* The member "trace" of an object that is open. */
void trace_write_facts(struct json *json, const struct trace_scope *scope);

/* Appends "SYSTEM:NAME", or the name alone if its system is not known. */
void trace_type_describe(struct buffer *buffer, const struct trace_type *type);
