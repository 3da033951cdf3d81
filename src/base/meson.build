sources += files(
  'buffer.c',
  'error.c',
  'escape.c',
  'file.c',
  'hash.c',
  'index.c',
  'map.c',
  'pattern.c',
  'utf8.c',
  'vector.c',
  'warnings.c',
)
