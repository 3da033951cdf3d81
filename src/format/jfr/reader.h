/* What the parts of the reader share. It goes through each chunk twice: for settings, and then for samples. */
#pragma once

#include "format/jfr/chunk.h"

/* Allocations on Java's heap, by their two kinds of event. The first is renamed where nothing else is METRIC_ALLOC. */
#define JFR_JAVA_ALLOC "java-alloc"
#define JFR_JAVA_ALLOC_SAMPLED "java-alloc-sampled"

struct jfr_period {
    uint64_t since_ns, length;
};

/* How often a kind of sample was taken. The JDK changes that whenever a recording with other settings begins. */
struct jfr_periods {
    VECTOR(struct jfr_period) changes; /* those of this chunk */
    uint64_t latest;
};

/* async-profiler states these in its first chunk only. */
struct jfr_settings {
    struct jfr_periods execution, native;
    uint32_t event; /* string: what async-profiler's execution samples measure; 0 for the JDK's */
    bool samples_wall, samples_cpu_time;
    uint64_t wall_ns, malloc_interval_bytes; /* 0 for the default */
    uint32_t pid, process_name;
    bool has_several_jvms;
};

struct jfr_heap_event {
    uint64_t time_ns, address;
    double bytes; /* that the block stands for; negative for a free */
    uint32_t stack, thread;
};

struct jfr_frame {
    struct profile_symbol symbol;
    uint32_t library; /* string */
    bool is_inlined;
};

/* Until the end, samples have Unix times. */
struct jfr_reader {
    struct profile *profile;
    struct jfr_chunk *chunk;
    struct jfr_settings settings;
    VECTOR(struct jfr_heap_event) heap_events;
    VECTOR(struct jfr_frame) frames;
    VECTOR(struct profile_symbol) symbols;
    struct buffer name;
    bool is_from_dwell;  /* the chunk */
    bool has_wall;       /* one of dwell's chunks has listed that metric */
    uint64_t heap_count; /* of its chunks that have blocks */
    uint64_t covered_ns; /* the sum of the lengths of all chunks */
    uint64_t stackless_events, lost_bytes;
};

static inline struct text jfr_text(const struct jfr_reader *reader, uint32_t string)
{
    return reader->profile->strings.items[string];
}

static inline bool jfr_text_is(const struct jfr_reader *reader, uint32_t string, const char *expected)
{
    return text_equal(jfr_text(reader, string), text_of(expected));
}

MUST_CHECK static inline struct error *jfr_field_text(struct jfr_reader *reader, const struct jfr_record *record,
                                                      enum jfr_field_name name, uint32_t *ret)
{
    return jfr_import_text(reader->chunk, reader->profile, record, name, ret);
}

/* read_constants.c: the rows of the profile for constants, by their keys. */

/* A stack that the chunk lacks is counted, and becomes "[truncated]". */
MUST_CHECK struct error *jfr_import_stack(struct jfr_reader *reader, uint64_t key, uint32_t *ret);
MUST_CHECK struct error *jfr_import_thread(struct jfr_reader *reader, uint64_t key, uint32_t *ret);
/* The string that Java would call it, such as "java.lang.Object". */
MUST_CHECK struct error *jfr_import_class(struct jfr_reader *reader, uint64_t key, uint32_t *ret);

/* read_settings.c */

void jfr_settings_deinit(struct jfr_settings *settings);
MUST_CHECK struct error *jfr_read_setting(struct jfr_reader *reader, const struct jfr_record *event);
MUST_CHECK struct error *jfr_read_jvm(struct jfr_reader *reader, const struct jfr_record *event);
/* After the last chunk: gives the file's one JVM the threads of the chunks that came before word of it. */
MUST_CHECK struct error *jfr_adopt_threads(struct jfr_reader *reader);
/* Before the settings of a chunk, and after them. */
void jfr_settings_begin(struct jfr_settings *settings);
MUST_CHECK struct error *jfr_settings_end(struct jfr_settings *settings);
/* 0 if the file does not say. */
uint64_t jfr_period_at(const struct jfr_periods *periods, uint64_t time_ns);

/* read_events.c: what the JDK and async-profiler record. */

bool jfr_is_sample(enum jfr_kind kind);
MUST_CHECK struct error *jfr_read_sample(struct jfr_reader *reader, const struct jfr_record *event);
/* A sample with the event's time, thread and stack. */
MUST_CHECK struct error *jfr_place_sample(struct jfr_reader *reader, const struct jfr_record *event,
                                          struct profile_sample *ret);
/* After the last chunk: adds a sample of METRIC_LIVE for each block that was not freed. */
MUST_CHECK struct error *jfr_add_live_blocks(struct jfr_reader *reader, bool *has_frees_ret);

/* read_dwell.c: dwell's own events, which stand in for all others of their chunk. */

MUST_CHECK struct error *jfr_read_dwell_recording(struct jfr_reader *reader, const struct jfr_record *event);
/* Sets `*valid_ret` to false, and adds nothing, if a value is out of range. */
MUST_CHECK struct error *jfr_read_dwell_sample(struct jfr_reader *reader, const struct jfr_record *event,
                                               bool *valid_ret);

/* read_heap.c: those of them that are of memory. */

void jfr_read_dwell_heap(struct jfr_reader *reader, const struct jfr_record *event);
/* `*valid_ret` is as above. */
MUST_CHECK struct error *jfr_read_dwell_block(struct jfr_reader *reader, const struct jfr_record *event,
                                              bool *valid_ret);
MUST_CHECK struct error *jfr_read_dwell_footprint(struct jfr_reader *reader, const struct jfr_record *event);
/* Once the profile has its start: counts times from that, joins the periods of a loop, and derives the samples. */
MUST_CHECK struct error *jfr_settle_heap(struct jfr_reader *reader);
