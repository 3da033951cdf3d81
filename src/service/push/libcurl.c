#include "service/push/libcurl.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "base/text.h"

#define SONAME "libcurl.so.4"

/* Pages that cannot have been written to come back from the page cache if they are used again. */
static int release_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    bool *has_begun = context; /* objects come in the order in which they were loaded */
    *has_begun = *has_begun || strcmp(path_base_name(object->dlpi_name), SONAME) == 0;
    if (!*has_begun)
        return 0;
    uintptr_t page_mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t address = object->dlpi_addr + segment->p_vaddr;
        uintptr_t start = (address + page_mask) & ~page_mask, end = (address + segment->p_filesz) & ~page_mask;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED); /* NOLINT(performance-no-int-to-ptr) */
    }
    return 0;
}

void libcurl_release_pages(void)
{
    dl_iterate_phdr(release_object, &(bool){false});
}

struct error *libcurl_load(struct libcurl *curl)
{
    void *library = dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    bool whole = library;
#define LOAD(name) whole = whole && (curl->name = (__typeof__(curl->name))dlsym(library, "curl_" #name));
    LIBCURL_FUNCTIONS(LOAD)
#undef LOAD
    if (!whole)
        return error_new("%s; install libcurl (on Debian, libcurl4)", dlerror());
    CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);
    if (code)
        return error_new("cannot start libcurl: %s", curl->easy_strerror(code));
    libcurl_release_pages();
    return NULL;
}
