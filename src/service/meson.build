sources += files(
  'http.c',
  'viewing.c',
)
