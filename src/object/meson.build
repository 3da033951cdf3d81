sources += files(
  'cfi.c',
  'cfi_entry.c',
  'cfi_rows.c',
  'debug_file.c',
  'demangle.c',
  'elf_compressed.c',
  'elf_file.c',
  'elf_layout.c',
  'guarded_map.c',
  'kallsyms.c',
  'symbol_table.c',
  'symbols.c',
)
