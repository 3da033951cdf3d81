sources += files(
  'command_scan.c',
  'named_code.c',
  'options.c',
  'runtime.c',
  'weave.c',
)
subdir('jvm')
subdir('jit')
subdir('node')
subdir('python')
