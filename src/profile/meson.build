sources += files(
  'decoder.c',
  'merge.c',
  'profile.c',
  'reader.c',
  'section.c',
  'truncation.c',
  'writer.c',
)
