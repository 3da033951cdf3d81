sources += files(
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
