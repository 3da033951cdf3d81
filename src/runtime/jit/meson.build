sources += files(
  'code_table.c',
  'growing_file.c',
  'jit.c',
  'jitdump.c',
  'perf_map.c',
  'sources.c',
  'writer.c',
)
