unit_tests += {
  'jvm': {'sources': files('test_jvm.c')},
}
