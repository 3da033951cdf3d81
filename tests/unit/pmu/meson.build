unit_tests += {
  'cpu': {'sources': files('test_cpu.c')},
  'event': {'sources': files('test_event.c')},
  'open': {'sources': files('test_open.c')},
}
