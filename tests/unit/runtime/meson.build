unit_tests += {
  'jvm': {'sources': files('test_jvm.c')},
  'python': {'sources': files('test_python.c')},
}
