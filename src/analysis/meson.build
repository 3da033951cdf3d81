sources += files(
  'call_tree.c',
  'filter.c',
  'frames.c',
  'functions.c',
  'stack_table.c',
  'summary.c',
  'view.c',
)
