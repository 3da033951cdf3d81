sources += files(
  'decoder.c',
  'joiner.c',
  'labels.c',
  'merge.c',
  'profile.c',
  'reader.c',
  'reconcile.c',
  'revision.c',
  'section.c',
  'truncation.c',
  'wait.c',
  'writer.c',
)
