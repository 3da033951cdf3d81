/* The constants of trace.dat, from trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). */
#pragma once

#define DAT_MAGIC "\x17\x08\x44tracing"

/* In version 6 these say what comes next. Each has 10 bytes, with its NUL. */
#define DAT_LABEL_OPTIONS "options  "
#define DAT_LABEL_LATENCY "latency  "
#define DAT_LABEL_BUFFER "flyrecord"

/* The format has no place for these two, so they follow dwell's name in the version of the program that wrote it. */
#define DAT_WRITER "dwell "
#define DAT_WRITER_PARTIAL ", partial"
#define DAT_WRITER_SCHEDULER ", scheduler "

/* A section of version 7 has the number of the option that points to it. */
enum dat_option {
    DAT_OPTION_DONE = 0,
    DAT_OPTION_DATE = 1,
    DAT_OPTION_CPU_STATISTICS = 2,
    DAT_OPTION_BUFFER = 3,
    DAT_OPTION_CLOCK = 4,
    DAT_OPTION_UNAME = 5,
    DAT_OPTION_OFFSET = 7,
    DAT_OPTION_CPU_COUNT = 8, /* gpuvis's early captures have their list of processes under this number */
    DAT_OPTION_VERSION = 9,
    DAT_OPTION_TSC_TO_NS = 14,
    DAT_OPTION_HEADERS = 16,
    DAT_OPTION_FTRACE_FORMATS = 17,
    DAT_OPTION_EVENT_FORMATS = 18,
    DAT_OPTION_KALLSYMS = 19,
    DAT_OPTION_PRINTK = 20,
    DAT_OPTION_TASK_NAMES = 21,
    DAT_OPTION_LATENCY = 22,
    DAT_OPTION_PROCESSES = 32, /* gpuvis's own: lines of "TID PID" */
};

enum {
    DAT_SECTION_COMPRESSED = 1 << 0
};
