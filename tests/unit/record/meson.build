unit_tests += {
  'resolver': {'sources': files('test_resolver.c')},
}
