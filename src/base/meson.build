sources += files(
  'buffer.c',
  'error.c',
  'file.c',
  'hash.c',
  'index.c',
  'map.c',
  'pattern.c',
  'vector.c',
)
