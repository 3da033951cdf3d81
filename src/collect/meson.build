sources += files(
  'bpf_record.c',
  'bpf_sampler.c',
  'collector.c',
  'kernel_names.c',
  'launch.c',
  'perf_event.c',
  'perf_record.c',
  'ring.c',
  'ring_set.c',
  'rule_cache.c',
  'support.c',
  'x86_64_registers.c',
)
