#include "analysis/diff_names.h"

#define OFFSET_MARK "+0x"
#define MOVED_OFFSET "+?"

/* A file in which some functions have only their offsets for names. Those mean nothing in another build. */
struct unnamed_file {
    struct profile_binary build; /* the first that was seen, in `profile` */
    const struct profile *profile;
    bool builds_differ, build_unknown;
    size_t functions[SIDE_COUNT], shared_functions;
};

/* Takes "[file+0x1230]" apart. `rest` begins at the closing bracket, since a kernel's frame goes on after it. */
static bool split_unnamed(struct text name, struct text *file_ret, struct text *rest_ret)
{
    const char *mark = text_starts_with(name, "[") ? strstr(name.bytes, OFFSET_MARK) : NULL;
    if (!mark)
        return false;
    const char *digits = mark + strlen(OFFSET_MARK), *end = digits + strspn(digits, "0123456789abcdef");
    *file_ret = (struct text){name.bytes + 1, (size_t)(mark - name.bytes) - 1};
    *rest_ret = text_after(name, (size_t)(end - name.bytes));
    return *end == ']';
}

static struct error *list_roots(const struct diff *diff, enum side side, struct profile *list, bool *processes)
{
    for (size_t run = 0; run < diff->judge.runs[side]; run++) {
        const struct view *view = diff_first_run(diff, side)[run].input.view;
        for (size_t row = 1; row < view->stacks.count; row++) {
            const struct view_stack *stack = &view->stacks.items[row];
            uint32_t string;
            if (stack->caller)
                continue;
            *processes &= view->frames.items[stack->frame].kind == FRAME_PROCESS;
            TRY(profile_intern_string(list, view->frames.items[stack->frame].name, &string));
        }
    }
    return NULL;
}

/* Whether a function of this name is on some stack of a side other than as a mere root. */
static bool is_more_than_root(const struct diff *diff, struct text name)
{
    VECTOR_EACH(run, &diff->runs) {
        const struct view *view = run->input.view;
        for (size_t row = 1; row < view->stacks.count; row++) {
            const struct view_stack *stack = &view->stacks.items[row];
            if ((stack->caller || stack->samples) && text_equal(view->frames.items[stack->frame].name, name))
                return true;
        }
    }
    return false;
}

/*
 * Two builds are often kept under two names. If each side has one process that the other lacks, they are the same. A
 * folded file does not say whether its outermost frame is a process, so there it must be the only one, and do nothing.
 */
static struct error *pair_programs(struct diff *diff)
{
    CLEANUP(profile_destroy_pointer) struct profile *base = NULL;
    CLEANUP(profile_destroy_pointer) struct profile *next = NULL;
    bool processes = true;
    TRY(profile_create(&base));
    TRY(profile_create(&next));
    TRY(list_roots(diff, SIDE_BASE, base, &processes));
    TRY(list_roots(diff, SIDE_NEW, next, &processes));

    /* Each list is added to the other, at whose end the names that it lacked then stand. */
    size_t base_count = base->strings.count, next_count = next->strings.count;
    uint32_t string;
    for (size_t row = 1; row < next_count; row++)
        TRY(profile_intern_string(base, next->strings.items[row], &string));
    for (size_t row = 1; row < base_count; row++)
        TRY(profile_intern_string(next, base->strings.items[row], &string));
    if (base->strings.count != base_count + 1 || next->strings.count != next_count + 1)
        return NULL;
    struct text names[SIDE_COUNT] = {next->strings.items[next_count], base->strings.items[base_count]};
    if (!processes &&
        (base_count != 2 || is_more_than_root(diff, names[SIDE_BASE]) || is_more_than_root(diff, names[SIDE_NEW])))
        return NULL;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        TRY(profile_intern_string(diff->view->names, names[side], &string));
        diff->program.names[side] = diff->view->names->strings.items[string];
    }
    return NULL;
}

static struct text renamed(const struct diff *diff, struct text name)
{
    bool matches = name.length && text_equal(name, diff->program.names[SIDE_BASE]);
    return matches ? diff->program.names[SIDE_NEW] : name;
}

static struct error *find_file(struct diff_names *names, struct text file, struct unnamed_file **ret)
{
    uint32_t row;
    TRY(profile_intern_string(names->files, renamed(names->diff, file), &row));
    while (names->file_facts.count <= row)
        TRY_ALLOC(VECTOR_PUSH(&names->file_facts, (struct unnamed_file){0}));
    *ret = &names->file_facts.items[row];
    return NULL;
}

static struct error *note_builds(struct diff_names *names, const struct profile *profile)
{
    for (size_t row = 1; row < profile->binaries.count; row++) {
        const struct profile_binary *binary = &profile->binaries.items[row];
        struct unnamed_file *file;
        TRY(find_file(names, text_of(path_base_name(profile_string(profile, binary->path))), &file));
        file->build_unknown |= !binary->build_id;
        if (!file->profile) {
            file->profile = profile;
            file->build = *binary;
        } else if (file->profile != profile) {
            file->builds_differ |= !text_equal(profile->strings.items[binary->build_id],
                                               file->profile->strings.items[file->build.build_id]);
        }
    }
    return NULL;
}

/* Puts together the name of an unnamed function, under its file's present name. */
static void spell_unnamed(struct diff_names *names, struct text file, struct text offset, struct text rest)
{
    struct text parts[] = {text_of("["), renamed(names->diff, file), offset, rest};
    buffer_clear(&names->name);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        buffer_append(&names->name, parts[i].bytes, parts[i].length);
}

static struct text offset_between(struct text file, struct text rest)
{
    return (struct text){file.bytes + file.length, (size_t)(rest.bytes - file.bytes) - file.length};
}

static struct error *count_unnamed(struct diff_names *names)
{
    CLEANUP(profile_destroy_pointer) struct profile *seen = NULL;
    CLEANUP(vector_deinit) VECTOR(uint8_t) sides = {0}; /* for each string of `seen`, a bit for each side */
    TRY(profile_create(&seen));
    VECTOR_EACH(run, &names->diff->runs) {
        VECTOR_EACH(frame, &run->input.view->frames) {
            struct text name, rest;
            struct unnamed_file *file;
            uint32_t row;
            if (!split_unnamed(frame->name, &name, &rest))
                continue;
            spell_unnamed(names, name, offset_between(name, rest), rest);
            TRY(profile_intern_string(seen, buffer_text(&names->name), &row));
            TRY(find_file(names, name, &file));
            while (sides.count <= row)
                TRY_ALLOC(VECTOR_PUSH(&sides, 0));
            file->build_unknown |= !*frame->binary;
            if (sides.items[row] & 1 << run->input.side)
                continue;
            file->functions[run->input.side]++;
            file->shared_functions += sides.items[row] != 0;
            sides.items[row] |= (uint8_t)(1 << run->input.side);
        }
    }
    return NULL;
}

/* Without build ids, as in a folded file, one build shows by having the same offsets on both sides. */
static bool is_rebuilt(const struct unnamed_file *file)
{
    size_t fewer = MIN(file->functions[SIDE_BASE], file->functions[SIDE_NEW]);
    if (!fewer)
        return false;
    return file->profile && !file->build_unknown ? file->builds_differ : 2 * file->shared_functions <= fewer;
}

struct error *diff_names_init(struct diff_names *names, struct diff *diff)
{
    *names = (struct diff_names){.diff = diff, .frames.view = diff->view};
    TRY(profile_create(&names->files));
    TRY(pair_programs(diff));
    VECTOR_EACH(run, &diff->runs)
        TRY(note_builds(names, run->input.view->profile));
    TRY(count_unnamed(names));
    for (size_t row = 0; row < names->file_facts.count; row++) {
        uint32_t string;
        if (!is_rebuilt(&names->file_facts.items[row]))
            continue;
        TRY(profile_intern_string(diff->view->names, names->files->strings.items[row], &string));
        TRY_ALLOC(VECTOR_PUSH(&diff->rebuilt, diff->view->names->strings.items[string]));
    }
    return NULL;
}

void diff_names_deinit(struct diff_names *names)
{
    frame_table_deinit(&names->frames);
    profile_destroy_pointer(&names->files);
    vector_deinit(&names->file_facts);
    buffer_deinit(&names->name);
}

struct error *diff_names_find(struct diff_names *names, const struct view_frame *frame, bool outermost, uint32_t *ret)
{
    struct view_frame wanted = *frame;
    struct text name, rest;
    if (split_unnamed(frame->name, &name, &rest)) {
        struct unnamed_file *file;
        TRY(find_file(names, name, &file));
        spell_unnamed(names, name, is_rebuilt(file) ? text_of(MOVED_OFFSET) : offset_between(name, rest), rest);
        TRY_ALLOC(!names->name.failed);
        wanted.name = buffer_text(&names->name);
    } else if (outermost || frame->kind == FRAME_THREAD) {
        wanted.name = renamed(names->diff, frame->name);
    }
    /* The paths of two builds differ, and neither is the frame's more than the other. */
    wanted.binary = "";
    wanted.several_binaries = false;
    wanted.place_bytes = wanted.name.bytes == frame->name.bytes ? frame->place_bytes : 0;
    return frame_table_intern_frame(&names->frames, wanted, ret);
}
