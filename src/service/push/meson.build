sources += files(
  'client.c',
  'endpoint.c',
  'libcurl.c',
  'transfer.c',
  'url.c',
)
