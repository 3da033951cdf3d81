#include <inttypes.h>

#include "render/cells.h"
#include "render/listing.h"

#define MIN_BODY_SHARE 0.02

enum {
    MAX_SHOWN_BODIES = 4,
    MAX_NAMED_BODIES = 12,
    MAX_ADDRESS_ROWS = 12,
    MAX_FILE_NOTES = 3,
    FEW_SAMPLES = 100,
};

bool annotation_shows_body(const struct annotation *annotation, const struct annotation_options *options, size_t body)
{
    return options->all || body == 0 ||
           (body < MAX_SHOWN_BODIES &&
            annotation->bodies.items[body].cost.total >= MIN_BODY_SHARE * annotation->cost.total);
}

static void draw_heading(const struct listing *listing)
{
    struct page *page = listing->page;
    const struct annotation *annotation = listing->annotation;
    const struct view *view = annotation->view;
    page_fit_line(page, STYLE_STRONG, annotation->function->name);
    page_end_line(page);
    if (!annotation->request.function && !annotation->cost.self_samples && view->wait_samples)
        NOTE(page, STYLE_FAINT,
             "No user code was sampled, and this function waited longest; --function chooses another.");
    else if (!annotation->request.function)
        NOTE(page, STYLE_FAINT, "The %sfunction with the most self cost; --function chooses another.",
             annotation->function->kind == FRAME_KERNEL ? "" : "user ");
    page_wrap(page, STYLE_PLAIN, 0, "%s in total, %s of %s: %s self",
              quantity_of(annotation->cost.total, view->unit).text,
              quantity_share(annotation->cost.total, view->total).text, view->metric,
              quantity_of(annotation->cost.self - annotation->inlined, view->unit).text);
    if (annotation->inlined != 0)
        page_wrap(page, STYLE_PLAIN, 0, ", %s in inlined calls", quantity_of(annotation->inlined, view->unit).text);
    if (annotation->cost.total != annotation->cost.self)
        page_wrap(page, STYLE_PLAIN, 0, ", %s in calls",
                  quantity_of(annotation->cost.total - annotation->cost.self, view->unit).text);
    NOTE(page, STYLE_PLAIN, ".%s", listing->options->absolute ? "" : " Shares are of that total.");

    uint64_t samples = annotation->cost.self_samples;
    if (view_frequency_hz(view) && samples < FEW_SAMPLES && annotation->cost.self * 2 > annotation->cost.total)
        NOTE(page, STYLE_WARNING,
             "With %" PRIu64 " sample%s in its code the costs are rough: record for longer, or raise -F.", samples,
             plural(samples));
    if (annotation->function->several_binaries || annotation->function->several_functions)
        NOTE(page, STYLE_WARNING, "Several functions have this name. Each one's code is shown apart.");
}

static void draw_file_notes(struct page *page, const struct annotation *annotation)
{
    size_t missing = 0, stale = 0;
    for (size_t row = 0; row < annotation->files.count; row++) {
        const struct source_file *file = annotation->files.items[row];
        if (file->problem.length && !missing++)
            NOTE(page, STYLE_WARNING, "%s", buffer_string(&file->problem));
    }
    if (missing)
        NOTE(page, STYLE_WARNING, "No source for that file%s; --source-map OLD=NEW says where to look.",
             missing > 1 ? " and others" : "");
    for (size_t row = 0; row < annotation->files.count; row++) {
        const struct source_file *file = annotation->files.items[row];
        if ((file->is_newer || file->is_short) && stale++ < MAX_FILE_NOTES)
            NOTE(page, STYLE_WARNING, "%s %s, so the lines shown may not be those that ran.",
                 buffer_string(&file->found),
                 file->is_short ? "lacks lines that the binary has" : "is newer than the binary");
    }
    if (stale > MAX_FILE_NOTES)
        NOTE(page, STYLE_WARNING, "The same goes for %zu more.", stale - MAX_FILE_NOTES);

    const struct annotated_body *body = annotation->bodies.items;
    if (body->places.count && annotation->lines.count == 1 && !annotation->lines.items[0].place.file)
        NOTE(page, STYLE_WARNING, "It was recorded without lines: --debug-dir " DEBUG_SYSTEM_DIRECTORY " adds them.");
    else if (body->instructions.count && !annotation->files.count)
        NOTE(page, STYLE_WARNING,
             "No source: no debug information covers it; 'dwell doctor BINARY' says how to get it.");
}

static void draw_body_title(const struct listing *listing, const struct annotated_body *body)
{
    struct page *page = listing->page;
    const char *binary = path_base_name(profile_string(listing->annotation->view->profile, body->binary->path));
    listing_draw_costs(listing, body->cost.self, body->cost.total - body->cost.self);
    page_printf(page, STYLE_PLAIN, " %s ", body->inlined ? "inlined into" : "code of");
    size_t room = page_room(page) - MIN(page_room(page) / 2, page_measure(page, text_of(binary)) + strlen(" in "));
    page_fit(page, STYLE_STRONG, text_of(body->symbol), page->columns ? room : SIZE_MAX);
    if (*binary) {
        page_printf(page, STYLE_FAINT, " in ");
        page_fit_line(page, STYLE_FAINT, text_of(binary));
    }
    page_end_line(page);
}

/* Offsets are still of use with a disassembler of one's own, and a copy of the code. */
static struct error *draw_addresses(const struct listing *listing, const struct annotated_body *body)
{
    size_t count = body->addresses.count;
    AUTO_FREE double *weights = calloc(count, sizeof(*weights));
    AUTO_FREE bool *shown = calloc(count, sizeof(*shown));
    TRY_ALLOC(weights && shown);
    for (size_t row = 0; row < count; row++)
        weights[row] = body->addresses.items[row].cost.total;
    TRY(listing_fold(weights, count, (struct fold_rule){MAX_ADDRESS_ROWS, 0, listing->options->all ? SIZE_MAX : 0},
                     shown));
    listing_draw_headings(listing, "self", "calls");
    page_printf(listing->page, STYLE_FAINT, " offset%s", body->start_elf_vaddr ? "" : " in the file");
    page_end_line(listing->page);
    double self = 0, calls = 0;
    size_t hidden = 0;
    for (size_t row = 0; row < count; row++) {
        const struct address_cost *address = &body->addresses.items[row];
        if (shown[row]) {
            listing_draw_costs(listing, address->cost.self, address->cost.total - address->cost.self);
            page_printf(listing->page, STYLE_PLAIN, " +0x%" PRIx64, address->elf_vaddr - body->start_elf_vaddr);
            page_end_line(listing->page);
        } else {
            self += address->cost.self;
            calls += address->cost.total - address->cost.self;
            hidden++;
        }
    }
    if (hidden) {
        listing_draw_costs(listing, self, calls);
        listing_draw_fold(listing->page, hidden, "more offset");
    }
    return NULL;
}

static struct error *draw_body(const struct listing *listing, const struct annotated_body *body)
{
    page_end_line(listing->page);
    draw_body_title(listing, body);
    if (body->instructions.count)
        return listing_draw_instructions(listing, body);
    NOTE(listing->page, STYLE_WARNING, "No disassembly: %s.", buffer_string(&body->problem));
    return profile_binary_has_addresses(body->binary) ? draw_addresses(listing, body) : NULL;
}

struct error *annotation_draw(struct page *page, const struct annotation *annotation,
                              const struct annotation_options *options)
{
    struct listing listing = {page, annotation, options};
    draw_heading(&listing);
    draw_file_notes(page, annotation);
    TRY(listing_draw_lines(&listing));
    if (annotation->function->role == FOLD_INTERPRETED)
        return NULL;
    size_t row = 0, count = annotation->bodies.count;
    for (; row < count && annotation_shows_body(annotation, options, row); row++)
        TRY(draw_body(&listing, &annotation->bodies.items[row]));
    if (row < count) {
        page_end_line(page);
        NOTE(page, STYLE_FAINT, "--all shows the code of %zu more place%s:", count - row, plural(count - row));
    }
    for (; row < MIN(count, MAX_NAMED_BODIES); row++)
        draw_body_title(&listing, &annotation->bodies.items[row]);
    if (row < count)
        listing_draw_fold(page, count - row, "other");
    return NULL;
}
