unit_tests += {
  'file': {'sources': files('test_file.c')},
  'model': {'sources': files('test_model.c')},
  'reconcile': {'sources': files('test_reconcile.c')},
  'wait_storage': {'sources': files('test_wait_storage.c')},
}
