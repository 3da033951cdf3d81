/* Finds the FDE for an address, and the row within it. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/vector.h"
#include "object/cfi_entry.h"
#include "object/elf_isa.h"

/* An index of our own stops after this many entries: 64 MiB of it. */
#define MAX_INDEXED_ENTRIES ((size_t)1 << 22)

/* A long FDE gets a bookmark after each stride of instructions, so that no look-up runs more than that. */
#define BOOKMARK_STRIDE_BYTES (16 * KIB)
#define MAX_BOOKMARKED_BYTES (64 * MIB)

struct listing {
    uint64_t start; /* the ELF virtual address of the function */
    uint64_t offset;
};

/* A frame section and a sorted list of its FDEs: the linker's if there is one, else our own. */
struct table {
    struct cfi_frames frames;
    const uint8_t *linker_list; /* pairs of 32-bit offsets from `header_elf_vaddr` */
    uint64_t header_elf_vaddr;
    VECTOR(struct listing) own_list;
    size_t count;
    bool is_partial; /* FDEs may be missing from the list */
    atomic_bool is_loaded;
};

/* Each is a struct cfi_rows without the unused part of `remembered`. */
struct bookmarks {
    VECTOR(struct cfi_rows *) list;
    uint64_t end; /* of the rows that can be reached from them */
};

enum {
    EH_FRAME,
    DEBUG_FRAME,
    TABLE_COUNT
};

struct cfi {
    struct elf_file *file, *debug_file;
    pthread_mutex_t loading;
    struct table tables[TABLE_COUNT];
    struct map bookmarks; /* by the address in memory of an FDE's instructions */
    size_t bookmarked_bytes;
};

struct error *cfi_create(struct elf_file *file, struct elf_file *debug_file, struct cfi **ret)
{
    struct cfi *cfi = calloc(1, sizeof(*cfi));
    TRY_ALLOC(cfi);
    cfi->file = file;
    cfi->debug_file = debug_file;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        cfi->tables[i].frames.isa = elf_isa(file);
    pthread_mutex_init(&cfi->loading, NULL);
    *ret = cfi;
    return NULL;
}

void cfi_destroy(struct cfi *cfi)
{
    MAP_EACH(entry, &cfi->bookmarks) {
        struct bookmarks *bookmarks = entry->value;
        VECTOR_EACH(bookmark, &bookmarks->list)
            free(*bookmark);
        vector_deinit(&bookmarks->list);
        free(bookmarks);
    }
    map_deinit(&cfi->bookmarks);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        vector_deinit(&cfi->tables[i].own_list);
    pthread_mutex_destroy(&cfi->loading);
    free(cfi);
}

static int compare_listings(const void *left, const void *right)
{
    const struct listing *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

/* A section found by program header has no known size: only the entry of length zero says where it ends. */
static void make_own_list(struct table *table, const struct elf_file *file, bool ends_at_terminator)
{
    size_t offset = 0;
    for (size_t count = 0; offset < table->frames.section.size && count < MAX_INDEXED_ENTRIES; count++) {
        size_t next = cfi_entry_next(&table->frames, offset);
        bool is_terminator = next == offset + sizeof(uint32_t);
        if (!next)
            break;
        if (is_terminator && ends_at_terminator)
            next = table->frames.section.size;

        struct cfi_fde fde;
        enum cfi_status status = is_terminator ? CFI_ABSENT : cfi_entry_parse(&table->frames, offset, &fde);
        table->is_partial |= status == CFI_DAMAGED;
        /* The linker leaves the FDEs of discarded functions in .debug_frame, at address 0. */
        if (status == CFI_FOUND && fde.start && fde.end > fde.start && elf_file_is_code(file, fde.start) &&
            !VECTOR_PUSH(&table->own_list, (struct listing){fde.start, offset}))
            break;
        offset = next;
    }
    table->is_partial |= offset < table->frames.section.size;
    table->count = table->own_list.count;
    VECTOR_SORT(&table->own_list, compare_listings);
}

/* Takes .eh_frame's address from .eh_frame_hdr, and the list too if it has the one form that linkers write. */
static bool read_header(struct table *table, const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    struct elf_section header;
    if (!segment || !elf_file_bytes_at(file, segment->p_vaddr, &header))
        return false;

    struct cursor cursor = cursor_of(header.bytes, MIN(header.size, segment->p_filesz));
    uint8_t version = cursor_u8(&cursor), address_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), list_encoding = cursor_u8(&cursor);
    uint64_t elf_vaddr = cfi_read_pointer(&cursor, &header, address_encoding, header.elf_vaddr);
    if (version != 1 || cursor.failed || !elf_file_bytes_at(file, elf_vaddr, &table->frames.section))
        return false;

    uint64_t count = cfi_read_pointer(&cursor, &header, count_encoding, header.elf_vaddr);
    if (count && list_encoding == (POINTER_FROM_DATA | POINTER_S32) && count <= cursor_left(&cursor) / 8) {
        table->linker_list = cursor.at;
        table->header_elf_vaddr = header.elf_vaddr;
        table->count = count;
    }
    return true;
}

static void load_eh_frame(struct cfi *cfi, struct table *table)
{
    bool has_header = read_header(table, cfi->file);
    if (table->linker_list)
        return;
    struct elf_section section;
    bool has_section = elf_file_section(cfi->file, ".eh_frame", &section);
    if (has_section)
        table->frames.section = section;
    if (has_section || has_header)
        make_own_list(table, cfi->file, !has_section);
}

static void load_debug_frame(struct cfi *cfi, struct table *table)
{
    table->frames.is_debug_frame = true;
    if (elf_file_section(cfi->file, ".debug_frame", &table->frames.section) ||
        (cfi->debug_file && elf_file_section(cfi->debug_file, ".debug_frame", &table->frames.section)))
        make_own_list(table, cfi->file, false);
}

static const struct table *loaded_table(struct cfi *cfi, size_t which)
{
    struct table *table = &cfi->tables[which];
    if (!atomic_load(&table->is_loaded)) {
        pthread_mutex_lock(&cfi->loading);
        if (!atomic_load(&table->is_loaded))
            (which == EH_FRAME ? load_eh_frame : load_debug_frame)(cfi, table);
        atomic_store(&table->is_loaded, true);
        pthread_mutex_unlock(&cfi->loading);
    }
    return table;
}

static struct listing listing_at(const struct table *table, size_t position)
{
    if (!table->linker_list)
        return table->own_list.items[position];
    int32_t pair[2];
    memcpy(pair, table->linker_list + position * sizeof(pair), sizeof(pair));
    return (struct listing){table->header_elf_vaddr + (uint64_t)pair[0],
                            table->header_elf_vaddr + (uint64_t)pair[1] - table->frames.section.elf_vaddr};
}

static enum cfi_status find_in_table(const struct table *table, uint64_t elf_vaddr, struct cfi_fde *ret)
{
    size_t low = 0, high = table->count;
    uint64_t next_start = UINT64_MAX;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = listing_at(table, middle).start;
        if (start <= elf_vaddr) {
            low = middle + 1;
        } else {
            high = middle;
            next_start = MIN(next_start, start);
        }
    }

    enum cfi_status status = table->is_partial ? CFI_DAMAGED : CFI_ABSENT;
    if (low) {
        struct listing listing = listing_at(table, low - 1);
        if (cfi_entry_parse(&table->frames, listing.offset, ret) != CFI_FOUND || ret->start != listing.start ||
            ret->start > elf_vaddr) {
            status = CFI_DAMAGED;
        } else if (elf_vaddr < ret->end) {
            ret->end = MIN(ret->end, next_start);
            return CFI_FOUND;
        }
    }
    *ret = (struct cfi_fde){.end = next_start};
    return status;
}

enum cfi_status cfi_find(struct cfi *cfi, uint64_t elf_vaddr, struct cfi_fde *ret)
{
    enum cfi_status first = find_in_table(loaded_table(cfi, EH_FRAME), elf_vaddr, ret);
    if (first == CFI_FOUND)
        return first;

    uint64_t gap_end = ret->end;
    enum cfi_status second = find_in_table(loaded_table(cfi, DEBUG_FRAME), elf_vaddr, ret);
    ret->end = MIN(ret->end, gap_end);
    return second == CFI_ABSENT ? first : second;
}

static size_t bookmark_bytes(const struct cfi_rows *rows)
{
    return offsetof(struct cfi_rows, remembered) + rows->depth * sizeof(rows->remembered[0]);
}

/* Runs the whole FDE once. Bookmarks stop at damage, and when memory or the file's allowance runs out. */
static void place_bookmarks(struct cfi *cfi, struct bookmarks *bookmarks, const struct cfi_fde *fde,
                            struct cfi_rows *rows)
{
    const uint8_t *last = NULL;
    struct cfi_fde whole = *fde;
    whole.end = UINT64_MAX; /* another look-up may see the same FDE cut short elsewhere by a neighbour */
    for (bool is_sound = cfi_rows_begin(&whole, rows); is_sound; is_sound = cfi_rows_next(rows)) {
        if (!last || (size_t)(rows->fde.instructions.at - last) >= BOOKMARK_STRIDE_BYTES) {
            last = rows->fde.instructions.at;
            if (cfi->bookmarked_bytes >= MAX_BOOKMARKED_BYTES || !VECTOR_RESERVE(&bookmarks->list, 1))
                return;
            void *copy = malloc(bookmark_bytes(rows));
            if (!copy)
                return;
            bookmarks->list.items[bookmarks->list.count++] = memcpy(copy, rows, bookmark_bytes(rows));
            cfi->bookmarked_bytes += BOOKMARK_STRIDE_BYTES;
        }
        bookmarks->end = rows->end;
        if (rows->end == whole.end)
            return;
    }
}

/* Uses `rows` as scratch space. */
static const struct bookmarks *find_bookmarks(struct cfi *cfi, const struct cfi_fde *fde, struct cfi_rows *rows)
{
    uint64_t key = (uintptr_t)fde->instructions.at;
    struct bookmarks *bookmarks = map_get(&cfi->bookmarks, key);
    if (bookmarks || cfi->bookmarked_bytes >= MAX_BOOKMARKED_BYTES)
        return bookmarks;

    bookmarks = calloc(1, sizeof(*bookmarks));
    if (!bookmarks || !map_put(&cfi->bookmarks, key, bookmarks)) {
        free(bookmarks);
        return NULL;
    }
    cfi->bookmarked_bytes += CFI_MAX_ROW_BYTES;
    place_bookmarks(cfi, bookmarks, fde, rows);
    return bookmarks;
}

static bool resume_at_bookmark(struct cfi *cfi, const struct cfi_fde *fde, uint64_t elf_vaddr, struct cfi_rows *rows)
{
    const struct bookmarks *bookmarks = find_bookmarks(cfi, fde, rows);
    if (!bookmarks || elf_vaddr >= bookmarks->end)
        return false;

    size_t low = 0, high = bookmarks->list.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(bookmarks->list.items[middle]->start <= elf_vaddr ? &low : &high) = middle;
    }
    memcpy(rows, bookmarks->list.items[low], bookmark_bytes(bookmarks->list.items[low]));
    rows->fde.end = fde->end;
    rows->end = MIN(rows->end, fde->end);
    return true;
}

bool cfi_rows_seek(struct cfi *cfi, const struct cfi_fde *fde, uint64_t elf_vaddr, struct cfi_rows *rows)
{
    bool is_long = cursor_left(&fde->instructions) > 2 * BOOKMARK_STRIDE_BYTES;
    bool is_sound = is_long ? resume_at_bookmark(cfi, fde, elf_vaddr, rows) : cfi_rows_begin(fde, rows);
    while (is_sound && rows->end <= elf_vaddr)
        is_sound = cfi_rows_next(rows);
    return is_sound;
}
