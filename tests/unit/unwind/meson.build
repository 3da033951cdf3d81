unit_tests += {
  'derive': {'sources': files('test_derive.c')},
}
