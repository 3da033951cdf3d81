#include "pmu/cpu.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "pmu/words.h"

static enum cpu_vendor vendor_of(struct text name)
{
    if (word_is(name, "GenuineIntel"))
        return CPU_INTEL;
    return word_is(name, "AuthenticAMD") || word_is(name, "HygonGenuine") ? CPU_AMD : CPU_OTHER;
}

static void take_field(struct cpu_identity *cpu, struct text key, struct text value)
{
    uint64_t number = 0;
    word_to_number(value, 10, &number);
    if (word_is(key, "vendor_id")) {
        cpu->vendor = vendor_of(value);
    } else if (word_is(key, "CPU implementer")) {
        cpu->vendor = CPU_ARM;
        cpu->family = (unsigned)number;
    } else if (word_is(key, "cpu family")) {
        cpu->family = (unsigned)number;
    } else if (word_is(key, "model") || word_is(key, "CPU part")) {
        cpu->model = (unsigned)number;
    } else if (word_is(key, "model name")) {
        snprintf(cpu->name, sizeof(cpu->name), "%.*s", TEXT_ARGUMENTS(value));
    } else if (word_is(key, "flags")) {
        while (value.length)
            cpu->is_virtual |= word_is(word_take(&value, ' '), "hypervisor");
    }
}

struct cpu_identity cpu_identity_parse(struct text cpuinfo)
{
    struct cpu_identity cpu = {0};
    for (struct text line; (line = word_take(&cpuinfo, '\n')).length;) {
        struct text key = word_trim(word_take(&line, ':'));
        take_field(&cpu, key, word_trim(line));
    }
    return cpu;
}

struct cpu_identity cpu_identity_read(void)
{
    /* The kernel writes out only as many processors as are read, and there may be hundreds. */
    char start[8 * KIB];
    AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof(start));
    return cpu_identity_parse((struct text){start, (size_t)MAX(size, 0)});
}

bool cpu_mask_parse(struct text list, struct cpu_mask *ret)
{
    *ret = (struct cpu_mask){0};
    while (list.length) {
        uint64_t first, last;
        if (!word_to_range(word_take(&list, ','), CPU_MASK_LIMIT, &first, &last))
            return false;
        for (uint64_t cpu = first; cpu <= last; cpu++)
            ret->words[cpu / 64] |= 1ULL << cpu % 64;
    }
    return true;
}

int cpu_mask_next(const struct cpu_mask *mask, int after)
{
    for (int cpu = after + 1; cpu < CPU_MASK_LIMIT; cpu++) {
        if (cpu_mask_has(mask, cpu))
            return cpu;
    }
    return -1;
}

void cpu_mask_write(struct buffer *buffer, const struct cpu_mask *mask)
{
    for (int last = -1, first; (first = cpu_mask_next(mask, last)) >= 0;) {
        buffer_printf(buffer, last < 0 ? "%d" : ",%d", first);
        for (last = first; cpu_mask_has(mask, last + 1);)
            last++;
        if (last > first)
            buffer_printf(buffer, "-%d", last);
    }
}
