sources += files(
  'address_space.c',
  'mapped_file.c',
  'proc.c',
  'process_table.c',
)
