/* The diagnosis of a running process: each file that it has mapped as code, and the code that it has generated. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "analysis/diagnosis_binary.h"
#include "analysis/diagnosis_heap.h"
#include "analysis/diagnosis_runtime.h"
#include "process/mapped_file.h"

#define DELETED_SUFFIX " (deleted)"

struct process_survey {
    struct diagnosis *diagnosis;
    const struct debug_search *search;
    uint32_t pid;
    int root_fd;
    VECTOR(struct file_identity) files;
    uint64_t generated_bytes;
    bool has_mappings, names_generated;
};

static void process_survey_deinit(struct process_survey *survey)
{
    vector_deinit(&survey->files);
}

static bool was_seen(const struct process_survey *survey, struct file_identity identity)
{
    for (size_t i = 0; i < survey->files.count; i++)
        if (survey->files.items[i].inode == identity.inode && survey->files.items[i].device == identity.device)
            return true;
    return false;
}

/* A compiler that may not have memory both writable and executable maps one of these twice. */
static bool is_shared_memory(const char *path)
{
    return string_starts_with(path, "/memfd:") || string_starts_with(path, "/dev/zero") ||
           string_starts_with(path, "/dev/shm/") || string_starts_with(path, "/SYSV");
}

static struct error *add_mapped_binary(struct diagnosis *diagnosis, const char *path, struct binary_diagnosis **ret)
{
    size_t length = strlen(path), suffix_length = strlen(DELETED_SUFFIX);
    bool deleted = length > suffix_length && strcmp(path + length - suffix_length, DELETED_SUFFIX) == 0;
    TRY(diagnosis_add_binary(diagnosis, (struct text){path, length - (deleted ? suffix_length : 0)}, ret));
    (*ret)->deleted = deleted;
    return NULL;
}

static void report_unopened(struct binary_diagnosis *binary)
{
    checklist_add(&binary->checklist, "file", VERDICT_FINDING,
                  "%s: stacks through it are truncated, and its functions have no names",
                  binary->deleted ? "deleted or replaced, so that only root can open it" : "cannot be opened");
    if (geteuid() != 0)
        checklist_fix(&binary->checklist, "run dwell with sudo");
}

static struct error *survey_file(struct process_survey *survey, const struct mapping_report *mapping)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    int fd = mapped_file_open(&(struct mapped_file_clues){.mapping = mapping, .pid = survey->pid});
    CLEANUP(error_free_pointer) struct error *error = fd < 0 ? NULL : elf_file_adopt(fd, mapping->path, &file);
    if (!file && is_shared_memory(mapping->path)) {
        survey->generated_bytes += mapping->end - mapping->start;
        return NULL;
    }

    struct binary_diagnosis *binary;
    TRY_ALLOC(VECTOR_PUSH(&survey->files, mapping->identity));
    TRY(add_mapped_binary(survey->diagnosis, mapping->path, &binary));
    if (file) {
        TRY(diagnosis_check_mapped_runtime(&survey->diagnosis->checklist, survey->pid, mapping, file,
                                           &survey->names_generated));
        error = diagnosis_survey_binary(binary, file, survey->root_fd, survey->search);
    }

    if (error && error->code == ENOMEM)
        return TAKE(error);
    if (error)
        checklist_add(&binary->checklist, "file", VERDICT_FINDING, "%s", error->message);
    else if (!file)
        report_unopened(binary);
    else if (binary->deleted)
        checklist_add(&binary->checklist, "file", VERDICT_NOTE, "deleted or replaced; dwell reads the mapped copy");
    return NULL;
}

static struct error *visit_mapping(void *context, const struct mapping_report *mapping)
{
    struct process_survey *survey = context;
    survey->has_mappings = true;
    if (mapping->path[0] == '/')
        return was_seen(survey, mapping->identity) ? NULL : survey_file(survey, mapping);
    if (strcmp(mapping->path, "[vdso]") != 0 && !string_starts_with(mapping->path, "[uprobes"))
        survey->generated_bytes += mapping->end - mapping->start;
    return NULL;
}

static void check_generated_code(struct checklist *list, const struct process_survey *survey)
{
    if (survey->generated_bytes == 0) {
        checklist_add(list, "generated_code", VERDICT_OK, "none");
        return;
    }
    if (survey->names_generated) {
        checklist_add(list, "generated_code", VERDICT_OK, "%" PRIu64 " KiB, of its runtime",
                      survey->generated_bytes / KIB);
        return;
    }
    checklist_add(list, "generated_code", VERDICT_NOTE,
                  "%" PRIu64 " KiB of executable memory has no binary, as from a JIT compiler. Its frames have no "
                  "names unless it writes a perf map or a jitdump, and dwell gets through them only by frame pointers",
                  survey->generated_bytes / KIB);
}

static struct error *explain_no_mappings(struct diagnosis *diagnosis, uint32_t pid)
{
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_folder(pid, folder))
        return error_new("there is no process %" PRIu32, pid);
    snprintf(path, sizeof(path), "%s/maps", folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 || (errno != EACCES && errno != EPERM))
        return error_new("%s has no code of its own: it has exited, or is a kernel thread", diagnosis->title);
    checklist_add(&diagnosis->checklist, "access", VERDICT_FINDING,
                  "this user may not inspect it: it is another user's, or has made itself undumpable");
    checklist_fix(&diagnosis->checklist, "sudo dwell doctor %" PRIu32, pid);
    return diagnosis->checklist.failed ? error_no_memory() : NULL;
}

struct error *diagnose_process(struct diagnosis *diagnosis, uint32_t pid, const struct debug_search *search)
{
    char name[64], title[sizeof(name) + 32];
    if (!proc_read_long_name(pid, name, sizeof(name)))
        return error_new("there is no process %" PRIu32, pid);
    snprintf(title, sizeof(title), "%s (pid %" PRIu32 ")", name, pid);
    diagnosis->subject = SUBJECT_PROCESS;
    TRY_ALLOC(diagnosis->title = strdup(title));

    AUTO_CLOSE int root_fd = mapped_file_open_root(&(struct mapped_file_clues){.pid = pid});
    CLEANUP(process_survey_deinit) struct process_survey survey = {diagnosis, search, pid, root_fd};
    TRY(proc_read_maps(pid, visit_mapping, &survey));
    if (!survey.has_mappings)
        return explain_no_mappings(diagnosis, pid);
    check_generated_code(&diagnosis->checklist, &survey);
    TRY(diagnosis_check_process_heap(&diagnosis->checklist, pid, search));
    return diagnosis_judge_binaries(diagnosis);
}
