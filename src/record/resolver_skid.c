/* The part of the resolver that deals with what is special to a precise event. */
#include "record/branches.h"
#include "record/resolver_state.h"

/* Registers that do not belong together soon lead to what is no return address. */
static bool has_gone_astray(const struct batch_sample *sample)
{
    return sample->truncation && sample->truncation != TRUNCATION_COPY_LIMIT &&
           sample->truncation != TRUNCATION_TOO_DEEP && sample->truncation != TRUNCATION_KERNEL_TOO_DEEP;
}

/*
 * Without BPF, the registers but for the program counter are the interrupt's on some CPUs and kernels, and on others
 * those just after the precise instruction. Nothing says which, so each is tried.
 */
static struct error *walk_from_precise_pc(struct resolver *resolver, struct process *process, const struct event *event,
                                          struct located_sample *located)
{
    uint8_t first_reason = located->sample.truncation;
    struct event other = *event;
    other.sample.registers.values[REGISTER_PC] = event->hit.precise_pc;
    TRY(resolver_locate_stack(resolver, process, &other, located));
    if (!has_gone_astray(&located->sample) || located->sample.frame_count < 2)
        return NULL;
    /* The same obstacle twice is a real one. Otherwise neither walk can be trusted with a caller. */
    if (located->sample.truncation == first_reason && first_reason != TRUNCATION_BAD_STACK &&
        first_reason != TRUNCATION_NO_MAPPING)
        return NULL;
    located->sample.frame_count = 0;
    located->sample.truncation = TRUNCATION_SKID;
    return NULL;
}

/* False in generated code, whose frames only its runtime can name, and where nothing is known to be mapped. */
static struct error *locate_pc(struct resolver *resolver, struct process *process, const struct event *event,
                               struct batch_frame *ret, bool *found_ret)
{
    uint64_t pc = event->hit.precise_pc;
    *ret = (struct batch_frame){NULL, pc};
    *found_ret = branches_is_kernel_address(pc);
    struct mapping *mapping = *found_ret || resolver->in_gap ? NULL : address_space_find(&process->space, pc);
    if (!mapping || mapping->mapped_ns > event->time_ns)
        return NULL;
    TRY(mapping->prepared ? NULL : binary_set_prepare(&resolver->binaries, process, mapping));
    *ret = (struct batch_frame){mapping->binary, pc - mapping->bias};
    *found_ret = mapping->binary->state != BINARY_IS_GENERATED;
    return NULL;
}

static uint64_t interrupted_pc(const struct raw_sample *raw, const struct user_stack *stack)
{
    if (raw->kernel_count)
        return raw->kernel_frames[0];
    return stack->count ? frame_address(stack->frames[0]) : 0;
}

struct error *resolver_add_precise_leaf(struct resolver *resolver, struct process *process, const struct event *event,
                                        struct located_sample *located, struct profile_access *access)
{
    uint64_t interrupted = interrupted_pc(&event->sample, &resolver->stack);
    if (event->hit.precise_pc == interrupted)
        return NULL;
    struct batch_frame leaf;
    bool is_found;
    TRY(locate_pc(resolver, process, event, &leaf, &is_found));
    if (!is_found) {
        access->instruction = interrupted;
        access->flags &= ~(uint32_t)ACCESS_IS_EXACT;
        return NULL;
    }
    if (event->hit.has_mixed_registers && leaf.binary && has_gone_astray(&located->sample))
        TRY(walk_from_precise_pc(resolver, process, event, located));
    resolver->frames[located->sample.frame_count++] = leaf;
    located->sample.has_precise_leaf = true;
    return NULL;
}
