unit_tests += {
  'rule_cache': {'sources': files('test_rule_cache.c')},
  'kernel_texts': {'sources': files('test_kernel_texts.c')},
  'allocator': {'sources': files('test_allocator.c')},
  'event_list': {'sources': files('test_event_list.c')},
  'hit_records': {'sources': files('test_hit_records.c')},
  'probe': {'sources': files('test_probe.c')},
  'switches': {'sources': files('test_switches.c')},
  'tallies': {'sources': files('test_tallies.c')},
  'heap_channel': {'sources': files('test_heap_channel.c') + report_sources},
  'rings': {'sources': files('test_rings.c')},
}
