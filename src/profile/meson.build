sources += files(
  'decoder.c',
  'merge.c',
  'profile.c',
  'reader.c',
  'revision.c',
  'section.c',
  'truncation.c',
  'writer.c',
)
