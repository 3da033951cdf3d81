#include "format/import.h"
#include "format/jfr/reader.h"

#define LAMBDA "$$Lambda"

static struct error *intern_name(struct jfr_reader *reader, uint32_t *ret)
{
    TRY_ALLOC(!reader->name.failed);
    TRY(jfr_chunk_charge(reader->chunk, reader->name.length));
    return profile_intern_string(reader->profile, buffer_text(&reader->name), ret);
}

static void append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.bytes, text.length);
}

struct error *jfr_import_class(struct jfr_reader *reader, uint64_t key, uint32_t *ret)
{
    struct jfr_constant *class = jfr_find_constant(reader->chunk, JFR_CLASS, key);
    if (class && !class->is_imported) {
        struct jfr_record record;
        TRY(jfr_open_constant(reader->chunk, class, &record));
        TRY(jfr_field_text(reader, &record, FIELD_SOURCE_FILE, &class->file));
        TRY(jfr_field_text(reader, &record, FIELD_NAME, &class->library));
        struct text name = jfr_text(reader, class->library);
        /* A lambda's class ends in its address, which would make it another function in every run. */
        const char *lambda = memmem(name.bytes, name.length, LAMBDA, strlen(LAMBDA));
        buffer_clear(&reader->name);
        buffer_append(&reader->name, name.bytes, lambda ? (size_t)(lambda - name.bytes) + strlen(LAMBDA) : name.length);
        for (size_t i = 0; i < reader->name.length; i++) {
            if (reader->name.bytes[i] == '/')
                reader->name.bytes[i] = '.';
        }
        TRY(intern_name(reader, &class->row));
        class->is_imported = true;
    }
    *ret = class ? class->row : 0;
    return NULL;
}

/* The class of a native function is its library. JFR has no names of source files, so a class stands in for its own. */
static struct error *import_method(struct jfr_reader *reader, struct jfr_constant *method)
{
    struct jfr_record record;
    uint32_t class, name, descriptor;
    TRY(jfr_open_constant(reader->chunk, method, &record));
    TRY(jfr_import_class(reader, record.values[FIELD_TYPE], &class));
    TRY(jfr_field_text(reader, &record, FIELD_NAME, &name));
    TRY(jfr_field_text(reader, &record, FIELD_DESCRIPTOR, &descriptor));
    bool is_kernel = jfr_text_is(reader, descriptor, JFR_KERNEL_DESCRIPTOR);
    bool is_java = !is_kernel && !jfr_text_is(reader, descriptor, JFR_NATIVE_DESCRIPTOR);

    buffer_clear(&reader->name);
    append_text(&reader->name, jfr_text(reader, is_java ? class : 0));
    append_text(&reader->name, text_of(is_java && class && name ? "." : ""));
    append_text(&reader->name, jfr_text(reader, name));
    append_text(&reader->name, text_of(is_kernel ? KERNEL_SUFFIX : ""));
    const struct jfr_constant *holder = jfr_find_constant(reader->chunk, JFR_CLASS, record.values[FIELD_TYPE]);
    method->file = is_java ? class : holder ? holder->file : 0;
    method->library = holder && !is_java && !is_kernel ? holder->library : 0;
    method->is_imported = true;
    return intern_name(reader, &method->row);
}

static struct error *import_frame(struct jfr_reader *reader, const struct jfr_record *record, struct jfr_frame *ret)
{
    uint32_t type;
    TRY(jfr_field_text(reader, record, FIELD_TYPE, &type));
    int32_t line = (int32_t)record->values[FIELD_LINE_NUMBER];
    *ret = (struct jfr_frame){.symbol.line = (uint32_t)MAX(line, 0),
                              .is_inlined = jfr_text_is(reader, type, JFR_FRAME_INLINED)};
    struct jfr_constant *method = jfr_find_constant(reader->chunk, JFR_METHOD, record->values[FIELD_METHOD]);
    if (method && !method->is_imported)
        TRY(import_method(reader, method));
    if (!method || (!method->row && !reader->is_from_dwell))
        return profile_intern_string(reader->profile, text_of("[unknown]"), &ret->symbol.name);
    ret->symbol.name = method->row;
    ret->symbol.file = method->file;
    ret->library = method->library;
    return NULL;
}

/* Innermost first. */
static struct error *list_frames(struct jfr_reader *reader, const struct jfr_record *trace)
{
    const struct jfr_types *types = &reader->chunk->types;
    const struct jfr_field *field = jfr_type_field(types, trace->type, FIELD_FRAMES);
    if (!field || !field->is_array || field->is_constant || !field->type)
        return NULL;
    struct cursor cursor = jfr_record_part(trace, FIELD_FRAMES);
    for (uint64_t left = jfr_get_count(&cursor); left > 0 && !cursor.failed; left--) {
        struct jfr_record record;
        struct jfr_frame frame;
        jfr_get_value(types, field->type, &cursor, &record);
        TRY(import_frame(reader, &record, &frame));
        TRY_ALLOC(VECTOR_PUSH(&reader->frames, frame));
    }
    return NULL;
}

/* async-profiler never sets the flag. It ends the stack with a frame that says why its walk failed. */
static bool is_failure(struct text name)
{
    static const char *const failures[] = {
        "break_compiled",     "break_deopt",       "break_entry_frame", "break_interpreted",
        "break_not_walkable", "break_stack_range", "break_stub",        "deoptimization",
        "GC_active",          "no_Java_frame",     "not_walkable_Java", "not_walkable_not_Java",
        "storage_overflow",   "truncated",         "unknown_Java",      "unknown_nmethod",
    };
    for (size_t i = 0; i < ARRAY_SIZE(failures); i++) {
        if (text_equal(name, text_of(failures[i])))
            return true;
    }
    return false;
}

static struct error *descend_to_marker(struct profile *profile, uint32_t *stack)
{
    uint32_t location;
    TRY(profile_intern_location(profile, LOCATION_TRUNCATED, 0, TRUNCATION_NONE, &location));
    return import_descend(profile, location, stack);
}

/* Takes the outermost frame that is left, with those that were inlined into it. */
static struct error *descend_to_call(struct jfr_reader *reader, uint32_t *stack)
{
    struct profile_binary library = {.path = reader->frames.items[reader->frames.count - 1].library,
                                     .flags = BINARY_NAMES_ONLY};
    struct profile_location call = {0};
    if (library.path)
        TRY(profile_intern_binary(reader->profile, library, &call.binary));
    reader->symbols.count = 0;
    do {
        TRY_ALLOC(VECTOR_PUSH(&reader->symbols, reader->frames.items[--reader->frames.count].symbol));
    } while (reader->frames.count && reader->frames.items[reader->frames.count - 1].is_inlined &&
             reader->symbols.count < PROFILE_MAX_SYMBOLS_PER_LOCATION);
    call.symbol_count = (uint32_t)reader->symbols.count;
    uint32_t location;
    TRY(profile_intern_named_location(reader->profile, call, reader->symbols.items, &location));
    return import_descend(reader->profile, location, stack);
}

static struct error *import_trace(struct jfr_reader *reader, struct jfr_constant *trace)
{
    struct jfr_record record;
    TRY(jfr_open_constant(reader->chunk, trace, &record));
    TRY(list_frames(reader, &record));
    uint32_t outermost = reader->frames.count ? reader->frames.items[reader->frames.count - 1].symbol.name : 0;
    /* dwell's own stacks have the marker as a frame, beside the flag. */
    if (!reader->is_from_dwell && (record.values[FIELD_TRUNCATED] || is_failure(jfr_text(reader, outermost)))) {
        TRY(descend_to_marker(reader->profile, &trace->row));
        reader->frames.count -= jfr_text_is(reader, outermost, "truncated");
    }
    while (reader->frames.count)
        TRY(descend_to_call(reader, &trace->row));
    trace->is_imported = true;
    return NULL;
}

struct error *jfr_import_stack(struct jfr_reader *reader, uint64_t key, uint32_t *ret)
{
    *ret = 0;
    struct jfr_constant *trace = jfr_find_constant(reader->chunk, JFR_STACK_TRACE, key);
    if (!trace) {
        reader->stackless_events += key != 0;
        return descend_to_marker(reader->profile, ret);
    }
    if (!trace->is_imported)
        TRY(import_trace(reader, trace));
    *ret = trace->row;
    return NULL;
}

struct error *jfr_import_thread(struct jfr_reader *reader, uint64_t key, uint32_t *ret)
{
    struct jfr_constant *constant = jfr_find_constant(reader->chunk, JFR_THREAD, key);
    if (constant && constant->is_imported) {
        *ret = constant->row;
        return NULL;
    }
    struct jfr_record record;
    TRY(jfr_open_constant(reader->chunk, constant, &record));
    struct profile_thread thread = {.pid = reader->settings.pid,
                                    .tid = (uint32_t)record.values[FIELD_OS_THREAD_ID],
                                    .process_name = reader->settings.process_name};
    if (reader->is_from_dwell) {
        thread.pid = (uint32_t)record.values[FIELD_PID];
        TRY(jfr_field_text(reader, &record, FIELD_PROCESS_NAME, &thread.process_name));
    } else if (!thread.tid) {
        thread.tid = (uint32_t)key; /* a virtual thread's id in Java, or async-profiler's key for a missing thread */
    }
    TRY(jfr_field_text(reader, &record, FIELD_JAVA_NAME, &thread.thread_name));
    if (!thread.thread_name)
        TRY(jfr_field_text(reader, &record, FIELD_OS_NAME, &thread.thread_name));
    TRY(profile_intern_thread(reader->profile, thread, ret));
    if (constant) {
        constant->row = *ret;
        constant->is_imported = true;
    }
    return NULL;
}
