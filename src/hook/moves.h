/*
 * Memory that realloc, mremap or munmap may be giving up. Those can fail, so the release is reported afterwards, by
 * when another thread may have been given the same memory. That thread holds back its own report, to keep the order.
 */
#pragma once

#include <stddef.h>

/* Returns a ticket for moves_end(), which follows the report. */
int moves_begin(const void *address, size_t size);
void moves_end(int ticket);

/* Waits while any of this memory is on the move, but no longer than a second: its thread may have been suspended. */
void moves_await(const void *address, size_t size);

void moves_forked(void);
