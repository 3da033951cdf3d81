sources += files(
  'build.c',
  'codes.c',
  'eval_loop.c',
  'lines.c',
  'merge.c',
  'python.c',
)
