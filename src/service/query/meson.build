sources += files(
  'fetch.c',
  'listing.c',
  'remote.c',
  'scope.c',
  'totals.c',
)
