sources += files(
  'json.c',
  'speedscope_part.c',
  'speedscope_read.c',
  'speedscope_samples.c',
  'speedscope_write.c',
  'v8_read.c',
  'v8_samples.c',
  'v8_tree.c',
)
