#include "collect/probe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "abi/syscalls.h"
#include "base/file.h"
#include "collect/file_name.h"
#include "collect/probe_python.h"
#include "process/memory.h"

#define STACK_LIMIT_BYTES (128 * KIB)

struct probe *probe_create(struct probe_request request)
{
    struct probe *probe = malloc(sizeof(*probe));
    if (probe)
        *probe = (struct probe){.request = request, .facts.syscall = SYSCALL_UNKNOWN, .outcome = WALK_NOT_TAKEN};
    return probe;
}

void probe_destroy(struct probe *probe)
{
    for (struct probe *next; probe; probe = next) {
        next = probe->next;
        free((void *)probe->stack.bytes);
        free(probe->file_name);
        free(probe->python_words);
        free(probe);
    }
}

/* "number arguments... sp pc", or "-1 sp pc" outside a system call. */
bool probe_parse_syscall(struct probe *probe, const char *text)
{
    char *at;
    long number = strtol(text, &at, 10);
    uint64_t words[ARRAY_SIZE(probe->facts.arguments) + 2];
    size_t count = 0;
    while (at != text && *at == ' ' && count < ARRAY_SIZE(words))
        words[count++] = strtoull(at + 1, &at, 16);
    if (count != (number < 0 ? 2 : ARRAY_SIZE(words)))
        return false;

    probe->sp = words[count - 2];
    probe->pc = words[count - 1];
    if ((probe->sp | probe->pc) <= UINT32_MAX) {
        probe->outcome = probe->pc ? WALK_32_BIT : WALK_KERNEL_THREAD;
        return true;
    }
    probe->facts.syscall = number < 0 ? SYSCALL_NONE : (int32_t)number;
    memcpy(probe->facts.arguments, words, (count - 2) * sizeof(*words));
    if (number == __NR_execve || number == __NR_execveat)
        probe->outcome = WALK_IN_EXEC; /* its memory may be the new program's already */
    return true;
}

static void read_futex_words(struct probe *probe, uint64_t futex)
{
    struct wait_facts *facts = &probe->facts;
    if (memory_read_some(probe->request.tid, futex, facts->futex_words, sizeof(facts->futex_words)) ==
        sizeof(facts->futex_words))
        facts->flags |= FACT_FUTEX_WORDS;
}

/* Most stacks end at a page that cannot be read: a neighbour's guard, or the end of the address space. */
static void read_stack(struct probe *probe)
{
    uint64_t address = probe->sp - MIN(probe->sp % STACK_PAGE_BYTES, (uint64_t)RED_ZONE_BYTES);
    uint8_t scratch[STACK_LIMIT_BYTES];
    size_t size = memory_read_some(probe->request.tid, address, scratch, sizeof(scratch));
    uint8_t *bytes = size ? malloc(size) : NULL;
    if (!bytes)
        return;
    probe->stack = (struct stack_copy){.address = address, .bytes = memcpy(bytes, scratch, size), .size = size};
    probe->outcome = WALK_MISSED;
}

static void spell_path(const char *path, char name[static FILE_NAME_BYTES])
{
    static const char memory_file[] = "/memfd:", deleted[] = " (deleted)";
    size_t length = strlen(path);
    const char *tail = length > FILE_PATH_BYTES ? strchr(path + length - FILE_PATH_BYTES, '/') : NULL;
    if (string_starts_with(path, memory_file) && strstr(path, deleted))
        snprintf(name, FILE_NAME_BYTES, "%.*s", (int)(length - sizeof(deleted)), path + 1);
    else
        snprintf(name, FILE_NAME_BYTES, "%s%.*s", tail ? "..." : "", FILE_PATH_BYTES, tail ? tail : path);
}

static void read_file(struct probe *probe, const char *folder, uint32_t descriptor, struct socket_table *sockets)
{
    char link[2 * PROC_PATH_BYTES], target[PATH_MAX] = "", name[FILE_NAME_BYTES];
    snprintf(link, sizeof(link), "%s/fd/%" PRIu32, folder, descriptor);
    struct statx status;
    /* The file's server may be the very thing that the thread waits for, so it is not asked. */
    if (readlink(link, target, sizeof(target) - 1) <= 0 ||
        statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status))
        return;

    mode_t mode = status.stx_mode;
    struct file_description file = {.kind = S_ISSOCK(mode) ? FILE_IS_SOCKET : FILE_IS_PIPE, .inode = status.stx_ino};
    if (target[0] == '/') {
        file.kind = S_ISFIFO(mode) ? FILE_IS_PIPE : S_ISCHR(mode) ? FILE_IS_DEVICE : FILE_IS_STORED;
        spell_path(target, name);
    } else if (S_ISSOCK(mode) || S_ISFIFO(mode)) {
        if (S_ISSOCK(mode))
            socket_table_describe(sockets, folder, link, &file);
        file_name_format(&file, name);
    } else {
        file.kind = FILE_IS_ANONYMOUS;
        spell_path(string_starts_with(target, "anon_inode:") ? strchr(target, ':') + 1 : target, name);
    }
    probe->file_kind = file.kind;
    probe->file_name = strdup(name);
}

static void read_call(struct probe *probe, const char *folder, struct probe_memory *memory)
{
    char path[2 * PROC_PATH_BYTES];
    snprintf(path, sizeof(path), "%s/syscall", folder);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(error_free_pointer) struct error *error = file_read(path, 4 * KIB, &text);
    if (error || !probe_parse_syscall(probe, buffer_string(&text)) || probe->outcome != WALK_NOT_TAKEN)
        return;

    read_stack(probe);
    if (probe->python.family && probe->outcome == WALK_MISSED)
        probe_read_python(probe, memory->python_described);
    if (probe->facts.syscall == SYSCALL_FUTEX)
        read_futex_words(probe, probe->facts.arguments[0]);
    int argument = syscall_descriptor_argument(probe->facts.syscall);
    if (argument != NO_ARGUMENT)
        read_file(probe, folder, (uint32_t)probe->facts.arguments[argument], &memory->sockets);
}

void probe_run(struct probe *probe, struct probe_memory *memory)
{
    if (probe->request.futex) {
        read_futex_words(probe, probe->request.futex);
        return;
    }
    struct thread_status status;
    if (!proc_read_thread_status(probe->request.pid, probe->request.tid, &status))
        return;
    probe->inner_tid = status.inner_tid;
    probe->state = strchr("ZX", status.state) ? PROBE_GONE : status.state == 'R' ? PROBE_RUNNING : PROBE_BLOCKED;
    probe->facts.flags = status.state == 'D' ? FACT_UNINTERRUPTIBLE : strchr("Tt", status.state) ? FACT_STOPPED : 0;
    if (probe->state == PROBE_BLOCKED && probe->request.wants_stack)
        read_call(probe, status.folder, memory);
}
