sources += files(
  'dwell.c',
  'folded_read.c',
  'folded_stacks.c',
  'folded_write.c',
  'foreign.c',
  'format.c',
  'html.c',
  'import.c',
  'svg.c',
  'switch_waits.c',
)
subdir('perf_data')
