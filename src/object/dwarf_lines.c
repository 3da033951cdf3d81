#include "object/dwarf_lines.h"

#include "object/dwarf_codes.h"
#include "object/dwarf_entry.h"

struct machine {
    const struct dwarf_unit *unit;
    struct dwarf_context *context;
    struct dwarf_lines *lines;

    struct dwarf_format format;
    uint8_t instruction_bytes, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;

    uint64_t address;
    struct line_row row;
    struct line_sequence sequence;
    bool is_disordered; /* the sequence cannot be searched, and will be dropped */
};

static bool add_file(struct machine *machine, struct text name, uint64_t directory)
{
    struct line_file file = {name.bytes, (uint32_t)MIN(name.length, DWARF_STRING_LIMIT_BYTES),
                             (uint32_t)MIN(directory, UINT32_MAX)};
    return dwarf_spend(machine->context, name.length) && DWARF_PUSH(machine->context, &machine->lines->files, file);
}

static bool add_directory(struct machine *machine, struct text name)
{
    name.length = MIN(name.length, DWARF_STRING_LIMIT_BYTES);
    return dwarf_spend(machine->context, name.length) &&
           DWARF_PUSH(machine->context, &machine->lines->directories, name);
}

/* Before DWARF 5, both lists count from 1. */
static bool read_plain_names(struct machine *machine, struct cursor *header)
{
    bool ok = add_directory(machine, text_of("")) && add_file(machine, text_of(""), 0);
    for (struct text name; ok && (name = cursor_string(header)).length;)
        ok = add_directory(machine, name);
    for (struct text name; ok && (name = cursor_string(header)).length;) {
        ok = add_file(machine, name, cursor_uleb(header));
        cursor_uleb(header); /* time */
        cursor_uleb(header); /* size */
    }
    return ok;
}

static bool read_described_names(struct machine *machine, struct cursor *header, bool are_files)
{
    uint8_t column_count = cursor_u8(header);
    struct cursor first_column = *header;
    for (unsigned i = 0; i < 2U * column_count; i++)
        cursor_uleb(header);
    bool ok = true;
    for (uint64_t left = cursor_uleb(header); ok && left && !header->failed; left--) {
        struct text name = text_of("");
        uint64_t directory = 0;
        struct cursor columns = first_column;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t content = cursor_uleb(&columns);
            struct dwarf_value value = {0};
            dwarf_value_read(header, cursor_uleb(&columns), machine->format, &value);
            if (content == LINE_CONTENT_PATH)
                name = dwarf_value_string(machine->unit, value);
            else if (content == LINE_CONTENT_DIRECTORY_INDEX)
                directory = value.number;
        }
        ok = dwarf_spend(machine->context, column_count) &&
             (are_files ? add_file(machine, name, directory) : add_directory(machine, name));
    }
    return ok;
}

static bool read_header(struct machine *machine, struct cursor *program)
{
    uint16_t version = machine->format.version = cursor_u16(program);
    if (version >= 5)
        cursor_u16(program); /* the sizes of an address and a segment selector */
    struct cursor header = cursor_split(program, dwarf_read_offset(program, machine->format.offset_bytes));
    machine->instruction_bytes = cursor_u8(&header);
    if (version >= 4)
        cursor_u8(&header); /* operations in an instruction, for VLIW */
    cursor_u8(&header);     /* whether rows are statements */
    machine->line_base = (int8_t)cursor_u8(&header);
    machine->line_range = cursor_u8(&header);
    machine->opcode_base = cursor_u8(&header);
    if (version < 2 || version > 5 || !machine->line_range || !machine->opcode_base)
        return false;
    machine->operand_counts = cursor_bytes(&header, machine->opcode_base - 1U);
    bool ok = version >= 5
                  ? read_described_names(machine, &header, false) && read_described_names(machine, &header, true)
                  : read_plain_names(machine, &header);
    return ok && !header.failed;
}

static void begin_sequence(struct machine *machine)
{
    machine->address = 0;
    machine->row = (struct line_row){.line = 1, .file = 1};
    machine->sequence = (struct line_sequence){.first_row = machine->lines->rows.count};
    machine->is_disordered = false;
}

static inline bool add_row(struct machine *machine)
{
    struct dwarf_lines *lines = machine->lines;
    bool is_first = lines->rows.count == machine->sequence.first_row;
    if (is_first) {
        machine->sequence.start = machine->address;
        machine->sequence.opening_line = machine->row.line;
    }
    uint64_t offset = machine->address - machine->sequence.start;
    struct line_row row = machine->row;
    row.offset = (uint32_t)offset;
    machine->row.discriminator = 0;
    if (!is_first) {
        uint32_t last_offset = lines->rows.items[lines->rows.count - 1].offset;
        machine->is_disordered |= offset > UINT32_MAX || offset < last_offset;
        /* Of the rows at one address, only the last describes its instruction. */
        lines->rows.count -= offset == last_offset;
    }
    return DWARF_PUSH(machine->context, &lines->rows, row);
}

static bool end_sequence(struct machine *machine)
{
    struct dwarf_lines *lines = machine->lines;
    struct line_sequence sequence = machine->sequence;
    sequence.end_row = lines->rows.count;
    bool ok = true;
    if (sequence.start < machine->context->code_start || sequence.start >= machine->address) {
        lines->rows.count = sequence.first_row;
    } else if (machine->is_disordered) {
        lines->rows.count = sequence.first_row;
        dwarf_unit_damaged(machine->unit, "lines");
    } else {
        /* Functions that a linker has folded all claim the code that it kept, which is the first one's. */
        struct span span = {sequence.start, machine->address, UINT32_MAX - (uint32_t)lines->sequences.count};
        ok = DWARF_PUSH(machine->context, &lines->sequences, sequence) &&
             dwarf_add_span(machine->context, &lines->spans, span);
    }
    begin_sequence(machine);
    return ok;
}

static bool run_extended(struct machine *machine, struct cursor operation)
{
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == LINE_EXTENDED_END_SEQUENCE)
        return end_sequence(machine);
    if (opcode == LINE_EXTENDED_SET_ADDRESS)
        machine->address = cursor_u64(&operation);
    else if (opcode == LINE_EXTENDED_SET_DISCRIMINATOR)
        machine->row.discriminator = (uint32_t)cursor_uleb(&operation);
    return !operation.failed;
}

static bool run_instruction(struct machine *machine, struct cursor *program)
{
    uint8_t opcode = cursor_u8(program);
    if (opcode >= machine->opcode_base) {
        unsigned special = opcode - machine->opcode_base;
        machine->address += special / machine->line_range * machine->instruction_bytes;
        machine->row.line += (uint32_t)machine->line_base + special % machine->line_range;
        return add_row(machine);
    }
    switch (opcode) {
    case LINE_EXTENDED:
        return run_extended(machine, cursor_split(program, cursor_uleb(program)));
    case LINE_COPY:
        return add_row(machine);
    case LINE_ADVANCE_PC:
        machine->address += cursor_uleb(program) * machine->instruction_bytes;
        break;
    case LINE_ADVANCE_LINE:
        machine->row.line += (uint32_t)cursor_sleb(program);
        break;
    case LINE_SET_FILE:
        machine->row.file = (uint32_t)cursor_uleb(program);
        break;
    case LINE_SET_COLUMN:
        machine->row.column = (uint32_t)cursor_uleb(program);
        break;
    case LINE_CONST_ADD_PC:
        machine->address += (255U - machine->opcode_base) / machine->line_range * machine->instruction_bytes;
        break;
    case LINE_FIXED_ADVANCE_PC:
        machine->address += cursor_u16(program);
        break;
    default:
        for (unsigned i = 0; i < machine->operand_counts[opcode - 1]; i++)
            cursor_uleb(program);
    }
    return !program->failed;
}

void dwarf_lines_init(struct dwarf_lines *lines, const struct dwarf_unit *unit, uint64_t offset,
                      struct text unit_directory)
{
    *lines = (struct dwarf_lines){.unit_directory = unit_directory};
    struct machine machine = {unit, unit->file->context, lines};
    struct cursor section = dwarf_section_at(unit->file, DEBUG_LINE, offset);
    struct cursor program = dwarf_read_contribution(&section, &machine.format.offset_bytes);
    bool ok = dwarf_spend(machine.context, cursor_left(&program)) && read_header(&machine, &program);
    begin_sequence(&machine);
    while (ok && cursor_left(&program))
        ok = run_instruction(&machine, &program);
    if (!ok || !dwarf_allocated(machine.context, spans_flatten(&lines->spans))) {
        dwarf_unit_damaged(unit, "lines");
        dwarf_lines_deinit(lines);
    }
    DWARF_TRIM(&lines->directories);
    DWARF_TRIM(&lines->files);
    DWARF_TRIM(&lines->rows);
    DWARF_TRIM(&lines->sequences);
    DWARF_TRIM(&lines->spans);
}

void dwarf_lines_deinit(struct dwarf_lines *lines)
{
    vector_deinit(&lines->directories);
    vector_deinit(&lines->files);
    vector_deinit(&lines->rows);
    vector_deinit(&lines->sequences);
    vector_deinit(&lines->spans);
}

void dwarf_lines_path(const struct dwarf_lines *lines, uint32_t number, struct source_frame *frame)
{
    if (number >= lines->files.count || !lines->files.items[number].name_length)
        return;
    const struct line_file *file = &lines->files.items[number];
    frame->path[2] = (struct text){file->name, file->name_length};
    if (text_starts_with(frame->path[2], "/"))
        return;
    if (file->directory < lines->directories.count)
        frame->path[1] = lines->directories.items[file->directory];
    /* Directory 0 is empty before DWARF 5, and from then on the unit's own. */
    if (!text_starts_with(frame->path[1], "/") && (file->directory || !frame->path[1].length))
        frame->path[0] = lines->unit_directory;
}

static const struct line_sequence *find_sequence(const struct dwarf_lines *lines, uint64_t elf_vaddr)
{
    const struct span *span = spans_find(&lines->spans, elf_vaddr);
    return span ? &lines->sequences.items[UINT32_MAX - span->value] : NULL;
}

uint32_t dwarf_lines_opening(const struct dwarf_lines *lines, uint64_t elf_vaddr)
{
    const struct line_sequence *sequence = find_sequence(lines, elf_vaddr);
    return sequence && sequence->start == elf_vaddr ? sequence->opening_line : 0;
}

bool dwarf_lines_find(const struct dwarf_lines *lines, uint64_t elf_vaddr, struct source_frame *frame)
{
    const struct line_sequence *sequence = find_sequence(lines, elf_vaddr);
    if (!sequence)
        return false;
    const struct line_row *row = &lines->rows.items[sequence->first_row];
    for (size_t count = sequence->end_row - sequence->first_row; count > 1; count -= count / 2)
        row += row[count / 2].offset <= elf_vaddr - sequence->start ? count / 2 : 0;
    frame->line = row->line;
    frame->column = row->column;
    frame->discriminator = row->discriminator;
    dwarf_lines_path(lines, row->file, frame);
    return true;
}
