sources += files(
  'address_space.c',
  'cgroup.c',
  'mapped_file.c',
  'memory.c',
  'proc.c',
  'process_table.c',
  'program.c',
  'scheduler.c',
)
