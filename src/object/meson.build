sources += files(
  'debug_file.c',
  'elf_compressed.c',
  'elf_file.c',
  'elf_layout.c',
  'guarded_map.c',
)
