#include "analysis/trace/drops.h"

#include <inttypes.h>
#include <linux/if_ether.h>

#include "base/hash.h"

enum part {
    PART_REASON,
    PART_PLACE,
    PART_PROTOCOL,
    PART_COUNT
};

/* Rows that are being added up. */
struct counter {
    struct drop_rows *rows;
    bool keeps[PART_COUNT];
    struct index index;
};

struct counters {
    struct counter each[3];
    struct buffer name;
};

static void counters_deinit(struct counters *counters)
{
    for (size_t i = 0; i < ARRAY_SIZE(counters->each); i++)
        index_deinit(&counters->each[i].index);
    buffer_deinit(&counters->name);
}

/* The texts are interned, so their addresses tell them apart. */
static struct error *count_drop(struct counter *counter, const struct text *parts, uint64_t time_ns)
{
    static const char none[] = "";
    struct text kept[PART_COUNT];
    for (enum part part = 0; part < PART_COUNT; part++)
        kept[part] = counter->keeps[part] ? parts[part] : text_of(none);
    uint64_t hash = hash_bytes(kept, sizeof(kept));
    struct index_probe probe = index_probe(&counter->index, hash);
    for (uint32_t found; index_next(&counter->index, &probe, &found);) {
        struct drop_row *row = &counter->rows->all.items[found];
        if (row->reason.bytes == kept[PART_REASON].bytes && row->place.bytes == kept[PART_PLACE].bytes &&
            row->protocol.bytes == kept[PART_PROTOCOL].bytes) {
            row->count++;
            row->last_ns = time_ns;
            return NULL;
        }
    }
    struct drop_row row = {kept[PART_REASON], kept[PART_PLACE], kept[PART_PROTOCOL], 1, time_ns, time_ns};
    TRY_ALLOC(index_add(&counter->index, hash, counter->rows->all.count) && VECTOR_PUSH(&counter->rows->all, row));
    return NULL;
}

static void name_protocol(struct buffer *name, uint64_t protocol)
{
    static const struct {
        uint16_t number;
        const char *name;
    } protocols[] = {
        {0, "none"},           {ETH_P_IP, "IPv4"},       {ETH_P_IPV6, "IPv6"}, {ETH_P_ARP, "ARP"},
        {ETH_P_8021Q, "VLAN"}, {ETH_P_802_2, "802.2"},   {ETH_P_LLDP, "LLDP"}, {ETH_P_MPLS_UC, "MPLS"},
        {ETH_P_SLOW, "LACP"},  {ETH_P_PPP_SES, "PPPoE"},
    };
    size_t i = 0;
    while (i < ARRAY_SIZE(protocols) && protocols[i].number != protocol)
        i++;
    if (i < ARRAY_SIZE(protocols))
        buffer_printf(name, "%s", protocols[i].name);
    else
        buffer_printf(name, "0x%04" PRIx64, protocol);
}

static struct error *take_name(struct drop_table *table, struct buffer *name, struct text *ret)
{
    uint32_t string;
    TRY_ALLOC(!name->failed);
    TRY(profile_intern_string(table->names, buffer_text(name), &string));
    *ret = table->names->strings.items[string];
    buffer_clear(name);
    return NULL;
}

static struct error *add_drop(struct drop_table *table, struct counters *counters, const struct profile *profile,
                              const struct trace_event *event)
{
    const struct trace_type *type = &profile->trace->types.items[event->type];
    const struct trace_field *reason = trace_type_field(type, "reason");
    struct text record = trace_record(profile->trace, event), parts[PART_COUNT];
    struct buffer *name = &counters->name;
    if (reason)
        trace_field_describe(name, type, reason, record);
    TRY(take_name(table, name, &parts[PART_REASON]));

    uint64_t address = trace_field_number(trace_type_field(type, "location"), record);
    buffer_printf(name, "%s", trace_symbol_name(profile, address));
    if (!name->length) {
        table->unplaced_count++;
        buffer_printf(name, "0x%" PRIx64, address);
    }
    TRY(take_name(table, name, &parts[PART_PLACE]));

    name_protocol(name, trace_field_number(trace_type_field(type, "protocol"), record));
    TRY(take_name(table, name, &parts[PART_PROTOCOL]));
    table->count++;
    for (size_t i = 0; i < ARRAY_SIZE(counters->each); i++)
        TRY(count_drop(&counters->each[i], parts, event->time_ns));
    return NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const struct drop_row *a = first, *b = second;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->first_ns, b->first_ns);
}

struct error *drop_table_init(struct drop_table *table, const struct trace_scope *scope)
{
    *table = (struct drop_table){0};
    const struct trace *trace = scope->trace;
    const struct trace_type *type = trace_find_type(trace, "kfree_skb");
    table->has_reasons = type && trace_type_field(type, "reason");
    TRY(profile_create(&table->names));
    CLEANUP(counters_deinit)
    struct counters counters = {{
        {&table->rows, {true, true, true}},
        {&table->reasons, {[PART_REASON] = true}},
        {&table->protocols, {[PART_PROTOCOL] = true}},
    }};
    VECTOR_EACH(event, &trace->events) {
        if (strcmp(trace->types.items[event->type].name, "kfree_skb") == 0 &&
            trace_scope_has_time(scope, event->time_ns) && trace_scope_keeps(scope, event->tid))
            TRY(add_drop(table, &counters, scope->profile, event));
    }
    for (size_t i = 0; i < ARRAY_SIZE(counters.each); i++)
        VECTOR_SORT(&counters.each[i].rows->all, compare_rows);
    return NULL;
}

void drop_table_deinit(struct drop_table *table)
{
    vector_deinit(&table->rows);
    vector_deinit(&table->reasons);
    vector_deinit(&table->protocols);
    profile_destroy_pointer(&table->names);
}
