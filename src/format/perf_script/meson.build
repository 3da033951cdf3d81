sources += files(
  'chain.c',
  'frame.c',
  'heading.c',
  'layout.c',
  'names.c',
  'read.c',
  'samples.c',
)
