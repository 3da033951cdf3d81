/* Making up for the time in which an event had no counter, because more were wanted than the CPU has. */
#pragma once

#include "collect/event_list.h"

/* Zeroed, nothing has been missed. */
struct hit_scale {
    struct hit_times last;
    double extra;   /* what each event that is counted now stands for beside itself */
    bool is_scaled; /* now or earlier */
};

/* `times` are from the start until the last of the samples that will be weighed next. */
void hit_scale_update(struct hit_scale *scale, struct hit_times times);

double hit_scale_weigh(const struct hit_scale *scale, uint64_t period);

/* At the end: adds a line on the events that took turns, and others on those that went without. */
void hit_times_warn(const struct event_list *list, const struct hit_times *times, size_t count,
                    struct warnings *warnings);
