sources += files(
  'http.c',
  'label_set.c',
  'profile_type.c',
  'regex.c',
  'regex_dialect.c',
  'viewing.c',
)

foreach part : ['store', 'server', 'push', 'config', 'agent']
  subdir(part)
endforeach
