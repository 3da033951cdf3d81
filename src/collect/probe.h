/*
 * A look at a thread from outside, through /proc and process_vm_readv(). The thread is neither stopped nor signalled,
 * so it may run at any moment: only switch records can tell whether the findings belong to one wait.
 */
#pragma once

#include "abi/python.h"
#include "collect/event.h"
#include "collect/socket_table.h"

struct probe_request {
    uint32_t pid, tid;
    uint64_t since_ns; /* of the wait that it is meant for */
    uint64_t futex;    /* if not 0, only the words there are wanted */
    bool wants_stack;  /* and the system call, its file and its futex's words */
};

enum probe_state {
    PROBE_UNKNOWN,
    PROBE_RUNNING, /* or runnable */
    PROBE_BLOCKED,
    PROBE_GONE,
};

struct probe {
    struct probe *next;
    struct probe_request request;
    struct python_process python; /* zeroed unless Python frames are wanted too */

    uint64_t time_ns; /* by when all had been read */
    enum probe_state state;
    uint32_t inner_tid; /* or 0 */
    struct wait_facts facts;
    enum walk_outcome outcome; /* WALK_MISSED if there is a stack */
    uint64_t sp, pc;
    struct stack_copy stack; /* owns its bytes */
    enum file_kind file_kind;
    char *file_name;        /* or NULL */
    uint64_t *python_words; /* likewise */
    size_t python_word_count;
};

/* What is kept from one probe to the next. It starts out zeroed. */
struct probe_memory {
    struct socket_table sockets;
    uint32_t python_described[PYTHON_DESCRIBED_SLOTS];
};

/* One that has found nothing yet. NULL when memory runs out. */
struct probe *probe_create(struct probe_request request);

/* Destroys those after it too. */
void probe_destroy(struct probe *probe);
DEFINE_CLEANUP(struct probe, probe_destroy)

/* Fills in whatever dwell may read, except the time. It can block for as long as the target holds its own locks. */
void probe_run(struct probe *probe, struct probe_memory *memory);

/* Takes in the text of /proc/TID/syscall. False if that names no place, as for a thread that is running. */
bool probe_parse_syscall(struct probe *probe, const char *text);
