#include "analysis/diagnosis_runtime.h"

#include "object/go_release.h"
#include "runtime/runtime.h"

static void check_go(struct checklist *list, struct elf_file *file)
{
    struct go_release release;
    if (go_release_of(file, &release))
        checklist_add(list, "runtime", release.missing ? VERDICT_FINDING : VERDICT_OK, "Go%s%s: %s",
                      *release.version ? " " : "", release.version,
                      release.missing ? release.missing : "its own table gives names, lines and stacks");
}

struct error *diagnosis_check_mapped_runtime(struct checklist *list, uint32_t pid, const struct mapping_report *mapping,
                                             struct elf_file *file, bool *names_generated)
{
    check_go(list, file);
    const struct runtime_kind *kind = runtime_recognise(file);
    uint64_t start_vaddr;
    if (!kind || !elf_file_mapping_vaddr(file, mapping->file_offset, mapping->end - mapping->start, &start_vaddr))
        return NULL;
    struct runtime_site site = {
        .pid = pid, .path = mapping->path, .file = file, .bias = mapping->start - start_vaddr, .is_trial = true};
    struct runtime *runtime;
    TRY(kind->attach(&site, &runtime));
    if (*runtime->advice)
        checklist_add(list, "runtime", VERDICT_FINDING, "%s: %s", runtime->title, runtime->advice);
    else
        checklist_add(list, "runtime", VERDICT_OK, "%s: its functions are named, among the native frames",
                      runtime->title);
    *names_generated |= kind->names_generated;
    kind->detach(runtime);
    return NULL;
}

void diagnosis_check_program_runtime(struct checklist *list, struct elf_file *file)
{
    check_go(list, file);
    const struct runtime_kind *kind = runtime_recognise(file);
    if (kind)
        checklist_add(
            list, "runtime", VERDICT_OK,
            "a profile has its language's functions, under %s; 'dwell doctor PID' checks the version and options",
            kind->binary_name);
}
