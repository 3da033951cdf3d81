sources += files(
  'exposition.c',
  'http.c',
  'http_exchange.c',
  'http_watch.c',
  'label_set.c',
  'profile_type.c',
  'regex.c',
  'regex_dialect.c',
  'listener.c',
  'message.c',
  'message_json.c',
  'moment.c',
  'selector.c',
  'viewing.c',
)

foreach part : ['store', 'server', 'push', 'config', 'agent', 'query']
  subdir(part)
endforeach
