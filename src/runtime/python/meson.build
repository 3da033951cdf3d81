sources += files(
  'build.c',
  'codes.c',
  'lines.c',
  'merge.c',
  'python.c',
  'x86_64_eval_loop.c',
)
