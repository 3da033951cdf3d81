unit_tests += {
  'resolver': {'sources': files('test_resolver.c')},
  'hook_stacks': {'sources': files('test_hook_stacks.c') + report_sources},
  'admissions': {'sources': files('test_admissions.c')},
  'history': {'sources': files('test_history.c')},
  'loop': {'sources': files('test_loop.c')},
  'asprof': {'sources': files('test_asprof.c')},
  'ledger': {'sources': files('test_ledger.c')},
  'heap_ledger': {'sources': files('test_heap_ledger.c')},
  'wait_verdict': {'sources': files('test_wait_verdict.c')},
  'wait_builder': {'sources': files('test_wait_builder.c')},
  'naming': {'sources': files('test_naming.c') + elf_image},
  'trace_tasks': {'sources': files('test_trace_tasks.c')},
}
