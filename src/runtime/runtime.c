#include "runtime/runtime.h"

#include "runtime/jit/jit.h"
#include "runtime/jvm/jvm.h"
#include "runtime/node/node.h"
#include "runtime/python/python.h"

const struct runtime_kind *const runtime_kinds[RUNTIME_KIND_LIMIT + 1] = {
    &python_runtime, &jvm_runtime, &node_runtime, &jit_runtime, NULL,
};

const struct runtime_kind *runtime_recognise(struct elf_file *file)
{
    for (const struct runtime_kind *const *kind = runtime_kinds; *kind; kind++) {
        if ((*kind)->recognises && (*kind)->recognises(file))
            return *kind;
    }
    return NULL;
}

bool runtime_is_suspected(const char *path)
{
    for (const struct runtime_kind *const *kind = runtime_kinds; *kind; kind++) {
        if ((*kind)->suspects && (*kind)->suspects(path_base_name(path)))
            return true;
    }
    return false;
}
