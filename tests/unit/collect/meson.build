unit_tests += {
  'rule_cache': {'sources': files('test_rule_cache.c')},
  'kernel_texts': {'sources': files('test_kernel_texts.c')},
  'allocator': {'sources': files('test_allocator.c')},
  'probe': {'sources': files('test_probe.c')},
  'switches': {'sources': files('test_switches.c')},
  'tallies': {'sources': files('test_tallies.c')},
  'heap_channel': {'sources': files('test_heap_channel.c') + report_sources},
  'rings': {'sources': files('test_rings.c')},
}
