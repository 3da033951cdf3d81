sources += files(
  'features.c',
  'files.c',
  'header.c',
  'kernel.c',
  'metrics.c',
  'perf_data.c',
  'queue.c',
  'records.c',
  'replay.c',
  'replay_samples.c',
  'sample.c',
  'stacks.c',
)
