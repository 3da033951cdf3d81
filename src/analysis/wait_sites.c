#include "analysis/wait_sites.h"

static bool starts_with_any(const char *string, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (string_starts_with(string, *prefixes))
            return true;
    return false;
}

/* Names tell where the runtime is linked statically or inlined, and in a source that has no binaries. */
static bool is_runtime_name(const char *name)
{
    static const char *const prefixes[] = {"__",       "_IO_",    "pthread_",    "futex_",    "lll_",     "std::",
                                           "core::",   "alloc::", "<std::",      "<core::",   "<alloc::", "runtime.",
                                           "syscall.", "sync.",   "parking_lot", "internal/", NULL};
    static const char *const calls[] = {
        "accept",   "accept4",     "clock_nanosleep", "connect",   "epoll_pwait", "epoll_wait", "fdatasync", "mmap",
        "mprotect", "munmap",      "fsync",           "nanosleep", "pause",       "poll",       "ppoll",     "pread",
        "pread64",  "pselect",     "pwrite",          "pwrite64",  "read",        "readv",      "recv",      "recvfrom",
        "recvmsg",  "sched_yield", "select",          "sem_wait",  "send",        "sendmsg",    "sendto",    "sleep",
        "syscall",  "usleep",      "wait4",           "waitpid",   "write",       "writev"};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        if (strcmp(name, calls[i]) == 0)
            return true;
    return starts_with_any(name, prefixes);
}

/* Java's library and the JVM's stubs, and the parts of Python's library that only wait or start threads. */
static bool is_waiting_library(const struct view_frame *frame)
{
    static const char *const packages[] = {"java.", "jdk.", "sun.", NULL};
    static const char *const modules[] = {"/threading.py", "/queue.py", "/selectors.py", "/socket.py",
                                          "/concurrent/futures/"};
    const char *library = strstr(frame->name.bytes, "/lib/python3");
    for (size_t i = 0; library && !strstr(library, "-packages/") && i < ARRAY_SIZE(modules); i++)
        if (strstr(library, modules[i]))
            return true;
    bool is_stub = strcmp(frame->binary, "[java]") == 0 && !strchr(frame->name.bytes, '.');
    return is_stub || starts_with_any(frame->name.bytes, packages);
}

/* The rest of the JVM counts as a program, so that its compilers and collectors have sites of their own. */
static bool is_jvm_plumbing(const struct view_frame *frame)
{
    static const char *const prefixes[] = {"os::",
                                           "Platform",
                                           "Posix",
                                           "Monitor::",
                                           "Mutex::",
                                           "Parker::",
                                           "Unsafe_",
                                           "JVM_",
                                           "Object",
                                           "Safepoint",
                                           "ThreadSafepoint",
                                           "SharedRuntime::",
                                           "InterpreterRuntime::",
                                           "Runtime1::",
                                           "OptoRuntime::",
                                           "JavaThread::",
                                           "Thread::",
                                           "thread_",
                                           NULL};
    return strcmp(path_base_name(frame->binary), "libjvm.so") == 0 && starts_with_any(frame->name.bytes, prefixes);
}

bool frame_is_runtime(const struct view_frame *frame)
{
    if (frame->role != FOLD_KEPT)
        return frame->role == FOLD_INTERPRETER || is_waiting_library(frame);
    static const char *const libraries[] = {"libc.so",    "libc-2.",   "libpthread", "librt.so", "ld-linux", "ld-musl",
                                            "libstdc++.", "libc++.",   "libgcc_s.",  "libgomp.", "libstd-",  "[vdso]",
                                            "libjava.so", "libnio.so", "libnet.so",  NULL};
    return starts_with_any(path_base_name(frame->binary), libraries) || strstr(frame->binary, "/lib-dynload/") ||
           is_jvm_plumbing(frame) || is_runtime_name(frame->name.bytes);
}

/* The frames of a stack's site so far, as stacks of the view; 0 for none. */
struct place {
    uint32_t function, call;
    bool is_own;
};

static struct place descend(struct place place, uint32_t stack, const struct view_frame *frame, bool is_runtime)
{
    bool is_user_code = frame->kind == FRAME_USER || frame->kind == FRAME_UNNAMED;
    if (is_user_code && !is_runtime)
        return (struct place){.function = stack, .is_own = true};
    if (place.is_own && frame->role == FOLD_INTERPRETER)
        return place;
    if (is_user_code && place.is_own)
        place.call = place.call ? place.call : stack;
    else if (is_user_code || (!place.is_own && frame->kind == FRAME_MARKER))
        place.function = stack;
    return place;
}

static const struct view_frame *frame_of(const struct view *view, uint32_t stack)
{
    return stack ? &view->frames.items[view->stacks.items[stack].frame] : NULL;
}

/* One site for each stack that waits. */
static struct error *list_sites(struct wait_site_table *table, const struct view *view)
{
    AUTO_FREE struct place *places = calloc(view->stacks.count, sizeof(*places));
    AUTO_FREE bool *runtime = calloc(view->frames.count + 1, sizeof(bool));
    TRY_ALLOC(places && runtime);
    for (size_t row = 0; row < view->frames.count; row++)
        runtime[row] = frame_is_runtime(&view->frames.items[row]);

    bool is_blame = view_is_blame(view);
    for (uint32_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        const struct view_frame *frame = frame_of(view, row);
        struct place place = places[row] = descend(places[stack->caller], row, frame, runtime[stack->frame]);
        if (!stack->samples || (frame->kind != FRAME_WAIT && !is_blame))
            continue;
        struct wait_site site = {is_blame ? CAUSE_LOCK : frame->cause, frame_of(view, place.function),
                                 frame_of(view, place.call), stack->weight};
        TRY_ALLOC(VECTOR_PUSH(&table->sites, site));
    }
    return NULL;
}

static int compare_identities(const void *left, const void *right)
{
    const struct wait_site *a = left, *b = right;
    if (a->cause != b->cause)
        return COMPARE(a->cause, b->cause);
    return a->function != b->function ? COMPARE((uintptr_t)a->function, (uintptr_t)b->function)
                                      : COMPARE((uintptr_t)a->call, (uintptr_t)b->call);
}

static int compare_sites(const void *left, const void *right)
{
    const struct wait_site *a = left, *b = right;
    return a->cause == b->cause && a->total != b->total ? COMPARE(b->total, a->total) : compare_identities(left, right);
}

static int compare_causes(const void *left, const void *right)
{
    const struct cause_cost *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->cause, b->cause);
}

static void group_sites(struct wait_site_table *table)
{
    VECTOR_SORT(&table->sites, compare_identities);
    struct wait_site *groups = table->sites.items;
    size_t count = 0;
    VECTOR_EACH(site, &table->sites) {
        if (count && compare_identities(&groups[count - 1], site) == 0)
            groups[count - 1].total += site->total;
        else
            groups[count++] = *site;
    }
    table->sites.count = count;
    VECTOR_SORT(&table->sites, compare_sites);
}

struct error *wait_site_table_init(struct wait_site_table *table, const struct view *view)
{
    *table = (struct wait_site_table){0};
    TRY(list_sites(table, view));
    group_sites(table);
    VECTOR_EACH(site, &table->sites) {
        if (!table->cause_count || table->causes[table->cause_count - 1].cause != site->cause)
            table->causes[table->cause_count++] = (struct cause_cost){site->cause, .sites = site};
        table->causes[table->cause_count - 1].site_count++;
        table->causes[table->cause_count - 1].total += site->total;
        table->total += site->total;
    }
    qsort(table->causes, table->cause_count, sizeof(*table->causes), compare_causes);
    return NULL;
}

void wait_site_table_deinit(struct wait_site_table *table)
{
    vector_deinit(&table->sites);
}
