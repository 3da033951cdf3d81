/* An atlas as columns. web/page/profile.js reads them. */
#include "analysis/locks.h"
#include "analysis/wait_sites.h"
#include "base/escape.h"
#include "render/flame_tree.h"
#include "render/viewer.h"

struct frame_row {
    uint8_t kind, look, shade, role;
    bool runtime, several_functions;
    uint32_t binary, qualifier;
};

void viewer_append_line(struct buffer *lines, struct text text)
{
    escape_terminal(lines, text);
    buffer_append(lines, "\n", 1);
}

/* The length of valid UTF-8 as JavaScript counts it. */
static uint32_t utf16_length(const char *bytes, size_t size)
{
    uint32_t length = 0;
    for (const uint8_t *byte = (const uint8_t *)bytes; size--; byte++)
        length += ((*byte & 0xc0) != 0x80) + (*byte >= 0xf0);
    return length;
}

static struct error *pack_frames(struct pack *pack, const struct atlas *atlas)
{
    CLEANUP(vector_deinit) VECTOR(struct frame_row) rows = {0};
    CLEANUP(buffer_deinit) struct buffer names = {0}, paths = {0};
    CLEANUP(profile_destroy_pointer) struct profile *binaries = NULL; /* only its strings are used */
    TRY(profile_create(&binaries));
    VECTOR_EACH(frame, &atlas->frames) {
        enum flame_kind look = frame == atlas->frames.items ? FLAME_ROOT : flame_kind_of(frame);
        struct frame_row row = {frame->kind,
                                look,
                                flame_shade_of(frame->name),
                                frame->role,
                                frame_is_runtime(frame),
                                frame->several_functions};
        size_t start = names.length;
        viewer_append_line(&names, frame->name);
        TRY_ALLOC(!names.failed);
        struct text shown = {names.bytes + start, names.length - start - 1};
        row.qualifier = look == FLAME_USER || look == FLAME_INTERPRETED
                            ? utf16_length(shown.bytes, flame_qualifier_bytes(shown))
                            : 0;
        const char *binary = frame->several_binaries ? "in several binaries" : frame->binary;
        TRY(profile_intern_string(binaries, text_of(binary), &row.binary));
        TRY_ALLOC(VECTOR_PUSH(&rows, row));
    }
    VECTOR_EACH(path, &binaries->strings)
        viewer_append_line(&paths, *path);
    pack_bytes(pack, "binaries", &paths);
    pack_bytes(pack, "frames.name", &names);
    PACK_FIELD(pack, "frames.kind", &rows, kind);
    PACK_FIELD(pack, "frames.look", &rows, look);
    PACK_FIELD(pack, "frames.shade", &rows, shade);
    PACK_FIELD(pack, "frames.role", &rows, role);
    PACK_FIELD(pack, "frames.runtime", &rows, runtime);
    PACK_FIELD(pack, "frames.severalFunctions", &rows, several_functions);
    PACK_FIELD(pack, "frames.binary", &rows, binary);
    PACK_FIELD(pack, "frames.qualifier", &rows, qualifier);

    json_integer(&pack->about, "hiddenKernelFrame", atlas->hidden_kernel_frame);
    json_open_array(&pack->about, "looks");
    for (enum flame_kind look = 0; look < FLAME_KIND_COUNT; look++)
        json_string(&pack->about, NULL, flame_kind_name(look));
    json_close_array(&pack->about);
    return NULL;
}

/* A subject that no selected wait has keeps its row, and loses its name. */
static struct error *pack_subjects(struct pack *pack, const struct atlas *atlas)
{
    const struct profile *profile = atlas->profile;
    CLEANUP(buffer_deinit) struct buffer names = {0}, name = {0};
    AUTO_FREE bool *used = calloc(profile->subjects.count, sizeof(bool));
    TRY_ALLOC(used);
    VECTOR_EACH(wait, &atlas->waits)
        used[wait->subject] = true;
    for (uint32_t row = 0; row < profile->subjects.count; row++) {
        buffer_clear(&name);
        if (row && used[row])
            subject_describe(profile, row, &name);
        TRY_ALLOC(!name.failed);
        viewer_append_line(&names, buffer_text(&name));
    }
    pack_bytes(pack, "subjects.name", &names);
    PACK_FIELD(pack, "subjects.kind", &profile->subjects, kind);
    return NULL;
}

struct error *viewer_pack_tables(struct pack *pack, const struct atlas *atlas)
{
    PACK_FIELD(pack, "stacks.caller", &atlas->stacks, caller);
    PACK_FIELD(pack, "stacks.frame", &atlas->stacks, frame);
    PACK_FIELD(pack, "stacks.inlined", &atlas->stacks, inlined);
    PACK_FIELD(pack, "stacks.role", &atlas->stacks, role);

    PACK_FIELD(pack, "threads.pid", &atlas->threads, pid);
    PACK_FIELD(pack, "threads.tid", &atlas->threads, tid);
    PACK_FIELD(pack, "threads.processFrame", &atlas->threads, process_frame);
    PACK_FIELD(pack, "threads.threadFrame", &atlas->threads, thread_frame);
    PACK_FIELD(pack, "threads.idle", &atlas->threads, idle);

    PACK_FIELD(pack, "samples.time", &atlas->samples, time_ns);
    PACK_FIELD(pack, "samples.weight", &atlas->samples, weight);
    PACK_FIELD(pack, "samples.stack", &atlas->samples, stack);
    PACK_FIELD(pack, "samples.thread", &atlas->samples, thread);
    PACK_FIELD(pack, "samples.metric", &atlas->samples, metric);
    PACK_FIELD(pack, "samples.flags", &atlas->samples, flags);
    PACK_FIELD(pack, "samples.wait", &atlas->samples, wait);

    PACK_FIELD(pack, "waits.length", &atlas->waits, length_ns);
    PACK_FIELD(pack, "waits.subject", &atlas->waits, subject);
    PACK_FIELD(pack, "waits.wakerThread", &atlas->waits, waker_thread);
    PACK_FIELD(pack, "waits.wakerStack", &atlas->waits, waker_stack);
    PACK_FIELD(pack, "waits.ownerTid", &atlas->waits, owner_tid);
    PACK_FIELD(pack, "waits.flags", &atlas->waits, flags);

    TRY(pack_frames(pack, atlas));
    return pack_subjects(pack, atlas);
}
