/* The fields of the kernel's records, whose layout depends on the event that wrote them. */
#pragma once

#include "collect/event.h"
#include "format/perf_data/header.h"

#define DATA_NO_TASK UINT32_MAX

/* What any record may say of itself. */
struct data_stamp {
    const struct data_event *event; /* valid until the header changes */
    uint32_t pid, tid;              /* or DATA_NO_TASK */
    uint64_t time_ns;               /* or 0 */
    struct cursor rest;             /* of a sample: what follows its time */
    uint64_t ip;                    /* of a sample, or 0 */
};

/* The parts that its event has not asked for are empty. */
struct data_sample {
    struct data_stamp stamp;
    unsigned mode;   /* PERF_RECORD_MISC_KERNEL and so on */
    bool is_precise; /* its address is of the event, and may be from before the interrupt that took its stack */
    uint64_t period; /* 0 if it is not known */
    struct cursor values;
    size_t value_bytes, value_id_at; /* of each in `values`, which is a count and, at that offset, its event's id */
    struct cursor chain;             /* addresses and PERF_CONTEXT markers, innermost first */
    struct cursor raw;
    struct raw_branches branches;
    struct cursor user;      /* from PERF_SAMPLE_REGS_USER on */
    struct cursor registers; /* the same, if there are registers without a stack */
    struct profile_access access;
};

/* False if the record is damaged, or belongs to no event. */
bool data_stamp_read(const struct data_header *header, const struct data_record *record, struct data_stamp *ret);
bool data_sample_read(const struct data_header *header, const struct data_record *record, struct data_sample *ret);

/* Reads a count and gives that many items. */
struct cursor data_read_array(struct cursor *record, size_t item_bytes);
