sources += files(
  'named_code.c',
  'runtime.c',
  'weave.c',
)
subdir('jvm')
subdir('python')
