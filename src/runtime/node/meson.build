sources += files(
  'launch.c',
  'logs.c',
  'names.c',
  'node.c',
)
