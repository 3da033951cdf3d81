/*
 * No probe is inherited by children: for that the kernel would read the file's name again, from the memory of the
 * process that forks, and fail the fork.
 */
#include "collect/uprobe_links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, from Linux 6.6. Debian 12's headers and libbpf lack them. */
#define ATTACH_BATCH ((enum bpf_attach_type)48)

struct batch_attributes {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags, pid, padding;
};

static int create_batch(int program_fd, const char *path, const uint64_t *offsets, const uint64_t *cookies,
                        size_t count, uint32_t pid)
{
    struct batch_attributes attributes = {
        .program_fd = (uint32_t)program_fd,
        .attach_type = ATTACH_BATCH,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .cookies = (uintptr_t)cookies,
        .count = (uint32_t)count,
        .pid = pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/*
 * A kernel with batches refuses a folder as a bad file. Until 6.10 they saw only one thread of a process; the change
 * that mended this also made a negative pid invalid.
 */
static bool has_batches(void)
{
    static const struct bpf_insn returns_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_BATCH);
    AUTO_CLOSE int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", returns_zero, ARRAY_SIZE(returns_zero), &options);
    uint64_t offset = 0;
    return program >= 0 && create_batch(program, "/", &offset, NULL, 1, (uint32_t)getpid()) < 0 && errno == EBADF &&
           create_batch(program, "/", &offset, NULL, 1, UINT32_MAX) < 0 && errno == EINVAL;
}

void uprobe_links_prepare(struct bpf_program *program)
{
    if (has_batches())
        bpf_program__set_expected_attach_type(program, ATTACH_BATCH);
}

static struct error *add_batch(struct uprobe_links *links, const struct bpf_program *program, uint32_t pid,
                               const char *path, const struct allocator *allocator)
{
    size_t count = allocator->sites.count;
    AUTO_FREE uint64_t *words = calloc(2 * count, sizeof(*words));
    TRY_ALLOC(words && VECTOR_RESERVE(&links->batches, 1));
    for (size_t i = 0; i < count; i++) {
        words[i] = allocator->sites.items[i].file_offset;
        words[count + i] = allocator->sites.items[i].cookie;
    }
    int link = create_batch(bpf_program__fd(program), path, words, words + count, count, pid);
    if (link < 0)
        return error_system(errno, "the kernel refused the uprobes");
    links->batches.items[links->batches.count++] = link;
    return NULL;
}

struct error *uprobe_links_add(struct uprobe_links *links, const struct bpf_program *program, uint32_t pid, int fd,
                               const struct allocator *allocator)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (bpf_program__expected_attach_type(program) == ATTACH_BATCH)
        return add_batch(links, program, pid, path, allocator);

    TRY_ALLOC(VECTOR_RESERVE(&links->singles, allocator->sites.count));
    for (size_t i = 0; i < allocator->sites.count; i++) {
        const struct allocator_site *site = &allocator->sites.items[i];
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = site->cookie);
        struct bpf_link *link = bpf_program__attach_uprobe_opts(program, (pid_t)pid, path, site->file_offset, &options);
        if (!link)
            return error_system(errno, "the kernel refused a uprobe");
        links->singles.items[links->singles.count++] = link;
    }
    return NULL;
}

void uprobe_links_deinit(struct uprobe_links *links)
{
    VECTOR_EACH(link, &links->batches)
        close(*link);
    while (links->singles.count)
        bpf_link__destroy(links->singles.items[--links->singles.count]);
    vector_deinit(&links->batches);
    vector_deinit(&links->singles);
}
