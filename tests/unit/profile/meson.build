unit_tests += {
  'file': {'sources': files('test_file.c')},
  'model': {'sources': files('test_model.c')},
}
