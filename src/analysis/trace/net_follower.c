/*
 * A packet is known by the address of its buffer, which the kernel uses again at once, and which TCP and GRO free
 * without an event. So an event that cannot be the packet's next gives it up. One buffer may be in the drivers of
 * several devices, as with a VLAN, and be received before they return, as with loopback: each device has a passage of
 * its own.
 */
#include "analysis/trace/net_follower.h"

enum {
    NETDEV_TX_BUSY = 0x10,
    MAX_STACKED_DEVICES = 4,
    LONGEST_ACK_BYTES = 100, /* IPv6, and TCP with 40 bytes of options */
};

enum step {
    STEP_NONE,
    STEP_IN_BACKLOG,
    STEP_RECEIVED,
    STEP_QUEUED,
    STEP_IN_DRIVER,
    STEP_SENT,
};

/* A packet's way through one device, in one direction. */
struct passage {
    enum step step;
    struct device *device;
    uint64_t first_ns, step_ns;
    uint16_t cpu;
    uint32_t bytes; /* with which it was received; 0 if that is not known */
    bool is_selected;
    bool is_incomplete;
    bool is_handed_on; /* the buffer has gone elsewhere, so it ends when the driver returns */
};

struct packet {
    struct passage in, out[MAX_STACKED_DEVICES];
};

static uint64_t number(const struct follower *follower, const char *field)
{
    return trace_field_number(trace_type_field(follower->type, field), follower->record);
}

/* Those of the present event. */
static struct error *get_both(struct follower *follower, struct device **device_ret, struct packet **packet_ret)
{
    uint32_t name;
    TRY(profile_intern_string(follower->table->names,
                              trace_field_text(trace_type_field(follower->type, "name"), follower->record), &name));
    if (!(*device_ret = map_get(&follower->devices, name))) {
        AUTO_FREE struct device *device = calloc(1, sizeof(*device));
        TRY_ALLOC(device && map_put(&follower->devices, name, device));
        device->row.name = follower->table->names->strings.items[name];
        *device_ret = TAKE(device);
    }
    uint64_t address = number(follower, "skbaddr");
    if (!(*packet_ret = map_get(&follower->packets, address))) {
        AUTO_FREE struct packet *packet = calloc(1, sizeof(*packet));
        TRY_ALLOC(packet && map_put(&follower->packets, address, packet));
        *packet_ret = TAKE(packet);
    }
    return NULL;
}

static void begin(struct follower *follower, struct passage *passage, struct device *device, enum step step)
{
    uint64_t now_ns = follower->event->time_ns;
    *passage = (struct passage){step,
                                device,
                                now_ns,
                                now_ns,
                                follower->event->cpu,
                                .is_selected = trace_scope_has_time(follower->scope, now_ns) &&
                                               trace_scope_keeps(follower->scope, follower->event->tid)};
    *(step < STEP_QUEUED ? &device->row.received : &device->row.transmitted) += passage->is_selected;
}

static void end(struct passage *passage, bool is_complete)
{
    if (passage->step && passage->is_selected && (passage->is_incomplete || !is_complete)) {
        struct net_device *row = &passage->device->row;
        ++*(passage->step < STEP_QUEUED ? &row->incomplete_received : &row->incomplete_transmitted);
    }
    *passage = (struct passage){0};
}

/* For a buffer that turns out to hold another packet by now. */
static void give_up(struct follower *follower, struct passage *passage)
{
    follower->table->reused_count += passage->step && passage->is_selected;
    end(passage, false);
}

static struct error *add_stage(struct follower *follower, struct passage *passage, enum net_stage stage,
                               struct time_range range)
{
    if (gap_sweep_meets(&follower->gaps, TRACE_ANY_CPU, (struct time_range){range.from_ns, follower->event->time_ns}))
        passage->is_incomplete = true;
    else if (passage->is_selected)
        TRY_ALLOC(VECTOR_PUSH(&passage->device->stages[stage], (struct latency){range.until_ns - range.from_ns, 1}));
    return NULL;
}

static struct error *end_stage(struct follower *follower, struct passage *passage, enum net_stage stage)
{
    struct time_range range = {passage->step_ns, follower->event->time_ns};
    passage->step_ns = range.until_ns;
    return add_stage(follower, passage, stage, range);
}

static bool may_be_in_driver(const struct follower *follower, const struct passage *passage)
{
    return follower->sees_starts ? passage->step == STEP_IN_DRIVER && passage->cpu == follower->event->cpu
                                 : passage->step == STEP_QUEUED;
}

/* The buffer has turned up elsewhere: a driver that is still at work has passed it on, and any other has lost it. */
static void hand_on(struct follower *follower, struct packet *packet)
{
    for (struct passage *out = packet->out; out < packet->out + MAX_STACKED_DEVICES; out++) {
        if (may_be_in_driver(follower, out))
            out->is_handed_on = true;
        else if (!out->is_handed_on)
            give_up(follower, out);
    }
}

static struct error *on_backlog(struct follower *follower)
{
    struct device *device;
    struct packet *packet;
    TRY(get_both(follower, &device, &packet));
    hand_on(follower, packet);
    give_up(follower, &packet->in);
    begin(follower, &packet->in, device, STEP_IN_BACKLOG);
    return NULL;
}

static struct error *on_receive(struct follower *follower)
{
    struct device *device;
    struct packet *packet;
    TRY(get_both(follower, &device, &packet));
    struct passage *in = &packet->in;
    if (in->step == STEP_IN_BACKLOG && in->device == device) {
        in->step = STEP_RECEIVED;
        in->bytes = (uint32_t)number(follower, "len");
        return end_stage(follower, in, STAGE_BACKLOG);
    }
    hand_on(follower, packet);
    give_up(follower, in);
    begin(follower, in, device, STEP_RECEIVED);
    in->bytes = (uint32_t)number(follower, "len");
    struct net_poll poll;
    if (!net_polls_find(&follower->polls, follower->event->cpu, &poll))
        return NULL;
    in->first_ns = poll.has_interrupt ? poll.interrupt_ns : poll.start_ns;
    if (poll.has_interrupt)
        TRY(add_stage(follower, in, STAGE_INTERRUPT, (struct time_range){poll.interrupt_ns, poll.start_ns}));
    return add_stage(follower, in, STAGE_POLL, (struct time_range){poll.start_ns, in->step_ns});
}

/* Whether more is copied than what may have been a bare acknowledgement held. TCP does append to longer packets. */
static bool copies_another(const struct follower *follower, const struct passage *in)
{
    return in->bytes && in->bytes <= LONGEST_ACK_BYTES && number(follower, "len") > in->bytes;
}

/* Unix and netlink sockets take their buffers from the same cache, and no packet of a device ends in them. */
static bool frees_another(const struct follower *follower)
{
    const char *place = trace_symbol_name(follower->scope->profile, number(follower, "location"));
    return string_starts_with(place, "unix_") || string_starts_with(place, "netlink_") ||
           (trace_type_field(follower->type, "protocol") && !number(follower, "protocol"));
}

static struct error *on_copy(struct follower *follower)
{
    struct packet *packet = map_get(&follower->packets, number(follower, "skbaddr"));
    if (!packet)
        return NULL;
    hand_on(follower, packet);
    struct passage *in = &packet->in;
    if (copies_another(follower, in))
        give_up(follower, in);
    if (in->step == STEP_RECEIVED) {
        TRY(end_stage(follower, in, STAGE_COPY));
        TRY(add_stage(follower, in, STAGE_RECEIVE, (struct time_range){in->first_ns, in->step_ns}));
    }
    end(in, in->step == STEP_RECEIVED);
    return NULL;
}

static struct error *on_free(struct follower *follower)
{
    struct packet *packet = map_get(&follower->packets, number(follower, "skbaddr"));
    if (!packet)
        return NULL;
    if (frees_another(follower)) {
        hand_on(follower, packet);
        give_up(follower, &packet->in);
        return NULL;
    }
    if (packet->in.step == STEP_RECEIVED)
        TRY(end_stage(follower, &packet->in, STAGE_FREE));
    end(&packet->in, packet->in.step == STEP_RECEIVED);
    for (struct passage *out = packet->out; out < packet->out + MAX_STACKED_DEVICES; out++) {
        if (out->step == STEP_SENT)
            TRY(end_stage(follower, out, STAGE_COMPLETION));
        /* The CPU that frees it may be quicker than the driver's return. */
        if (out->step == STEP_IN_DRIVER || may_be_in_driver(follower, out))
            out->is_handed_on = true;
        else
            end(out, out->step == STEP_SENT);
    }
    return NULL;
}

/* The packet's passage out through a device; or else a free one, which may have to be taken from another. */
static struct passage *find_out(struct packet *packet, const struct device *device)
{
    struct passage *found = packet->out;
    for (struct passage *out = packet->out; out < packet->out + MAX_STACKED_DEVICES; out++) {
        if (out->device == device)
            return out;
        found = out->step ? found : out;
    }
    return found;
}

static struct passage *begin_out(struct follower *follower, struct packet *packet, struct device *device,
                                 enum step step)
{
    give_up(follower, &packet->in);
    hand_on(follower, packet);
    struct passage *out = find_out(packet, device);
    end(out, false);
    begin(follower, out, device, step);
    out->is_incomplete = step != STEP_QUEUED;
    return out;
}

static struct error *on_queue(struct follower *follower)
{
    struct device *device;
    struct packet *packet;
    TRY(get_both(follower, &device, &packet));
    begin_out(follower, packet, device, STEP_QUEUED);
    return NULL;
}

/* The segments of a large packet begin here. */
static struct error *on_start(struct follower *follower)
{
    struct device *device;
    struct packet *packet;
    TRY(get_both(follower, &device, &packet));
    struct passage *out = find_out(packet, device);
    if (out->device != device || out->step != STEP_QUEUED)
        out = begin_out(follower, packet, device, STEP_IN_DRIVER);
    out->step = STEP_IN_DRIVER;
    out->step_ns = follower->event->time_ns;
    out->cpu = follower->event->cpu;
    return NULL;
}

static struct error *on_transmit(struct follower *follower)
{
    struct device *device;
    struct packet *packet;
    TRY(get_both(follower, &device, &packet));
    struct passage *out = find_out(packet, device);
    bool is_known = out->device == device && may_be_in_driver(follower, out);
    if (number(follower, "rc") == NETDEV_TX_BUSY) {
        out->step = is_known ? STEP_QUEUED : out->step;
        return NULL;
    }
    if (!is_known) { /* the buffer may be gone already, so nothing more can be trusted */
        struct passage stray;
        begin(follower, &stray, device, STEP_SENT);
        end(&stray, false);
        return NULL;
    }
    if (follower->sees_starts && !out->is_incomplete)
        TRY(add_stage(follower, out, STAGE_QUEUE, (struct time_range){out->first_ns, out->step_ns}));
    TRY(end_stage(follower, out, follower->sees_starts ? STAGE_DRIVER : STAGE_QUEUE_AND_DRIVER));
    out->step = STEP_SENT;
    if (out->is_handed_on)
        end(out, true);
    return NULL;
}

static struct error *on_interrupt(struct follower *follower)
{
    net_polls_note(&follower->polls, follower->event);
    return NULL;
}

static const struct handler {
    const char *name;
    struct error *(*handle)(struct follower *follower);
} handlers[] = {
    {"netif_receive_skb", on_receive},  {"netif_rx", on_backlog},        {"net_dev_queue", on_queue},
    {"net_dev_start_xmit", on_start},   {"net_dev_xmit", on_transmit},   {"skb_copy_datagram_iovec", on_copy},
    {"consume_skb", on_free},           {"kfree_skb", on_free},          {"irq_handler_entry", on_interrupt},
    {"irq_handler_exit", on_interrupt}, {"softirq_raise", on_interrupt}, {"softirq_entry", on_interrupt},
    {"softirq_exit", on_interrupt},
};

struct error *net_follow_events(struct follower *follower)
{
    const struct trace *trace = follower->scope->trace;
    for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
        TRY_ALLOC(trace_find_type(trace, handlers[i].name) || VECTOR_PUSH(&follower->table->absent, handlers[i].name));
    AUTO_FREE struct handler *by_type = calloc(trace->types.count + 1, sizeof(*by_type));
    TRY_ALLOC(by_type);
    for (size_t type = 0; type < trace->types.count; type++) {
        for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
            by_type[type] = strcmp(trace->types.items[type].name, handlers[i].name) ? by_type[type] : handlers[i];
    }
    VECTOR_EACH(event, &trace->events) {
        follower->event = event;
        follower->type = &trace->types.items[event->type];
        follower->record = trace_record(trace, event);
        TRY(by_type[event->type].handle ? by_type[event->type].handle(follower) : NULL);
    }
    MAP_EACH(entry, &follower->packets) {
        struct packet *packet = entry->value;
        end(&packet->in, false);
        for (size_t i = 0; i < MAX_STACKED_DEVICES; i++)
            end(&packet->out[i], false);
    }
    return NULL;
}
