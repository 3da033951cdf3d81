sources += files(
  'naming.c',
)
