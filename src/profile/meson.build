sources += files(
  'profile.c',
  'truncation.c',
)
