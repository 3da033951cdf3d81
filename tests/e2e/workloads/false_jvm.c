/* Usage: false_jvm VERSION. It exports HotSpot's tables with nothing in them but a version, and runs generated code. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

struct field {
    const char *type, *name;
    int64_t is_static;
    int *address;
};

static int version, zero;
static struct field fields[] = {
    {"Abstract_VM_Version", "_vm_major_version", 1, &version},
    {"Abstract_VM_Version", "_vm_minor_version", 1, &zero},
    {"Abstract_VM_Version", "_vm_security_version", 1, &zero},
    {0},
};

struct field *gHotSpotVMStructs = fields;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct field), gHotSpotVMStructEntryTypeNameOffset = 0,
         gHotSpotVMStructEntryFieldNameOffset = 8, gHotSpotVMStructEntryIsStaticOffset = 16,
         gHotSpotVMStructEntryAddressOffset = 24;

int main(int count, char **arguments)
{
    /* push rbp; mov rbp, rsp; mov ecx, 0x100000; dec ecx; jnz back; pop rbp; ret */
    static const char count_down[] = "\x55\x48\x89\xe5\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\x5d\xc3";
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count < 2 || code == MAP_FAILED)
        return 1;
    version = atoi(arguments[1]);
    memcpy(code, count_down, sizeof(count_down));
    while (clock() < CLOCKS_PER_SEC / 2)
        ((void (*)(void))code)();
    return 0;
}
