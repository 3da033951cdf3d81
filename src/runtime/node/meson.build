sources += files(
  'logs.c',
  'names.c',
  'node.c',
)
