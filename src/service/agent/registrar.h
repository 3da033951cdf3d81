/* Answers a recorder's questions from a configuration, and keeps the answers in a roster for each profiler. */
#pragma once

#include "record/chooser.h"
#include "service/agent/division.h"

struct registrar;

/* The configuration must outlive the registrar, or its use. */
MUST_CHECK struct error *registrar_create(struct config *config, struct registrar **ret);
void registrar_destroy(struct registrar *registrar);
DEFINE_CLEANUP(struct registrar, registrar_destroy)

/* For a recorder, on any thread. Everything else here is for one thread. */
struct process_chooser registrar_chooser(struct registrar *registrar);

/* Answers from another configuration, which must have as many profilers. */
void registrar_use(struct registrar *registrar, struct config *config);

/* The recorder is never given an error: the process goes unprofiled, and the first error waits here. */
MUST_CHECK struct error *registrar_take_error(struct registrar *registrar);

/* These do as division_assign() and their namesakes in roster.h. */
MUST_CHECK struct error *registrar_divide(struct registrar *registrar, size_t profiler, struct division *division);
void registrar_forget(struct registrar *registrar, size_t profiler, uint64_t time_ns);
void registrar_sweep(struct registrar *registrar, uint64_t now_ns);
size_t registrar_count_running(struct registrar *registrar, size_t profiler);
