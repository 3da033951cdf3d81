sources += files(
  'bars.c',
  'dot.c',
  'groups.c',
  'listing.c',
  'messages.c',
  'question.c',
  'render.c',
  'routes.c',
  'stacks.c',
)
