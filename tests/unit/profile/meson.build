unit_tests += {
  'file': {'sources': files('test_file.c')},
  'model': {'sources': files('test_model.c')},
  'reconcile': {'sources': files('test_reconcile.c')},
  'trace': {'sources': files('test_trace.c')},
  'trace_type': {'sources': files('test_trace_type.c')},
  'wait_storage': {'sources': files('test_wait_storage.c')},
}
