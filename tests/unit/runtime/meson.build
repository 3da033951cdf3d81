unit_tests += {
  'code_table': {'sources': files('test_code_table.c')},
  'jvm': {'sources': files('test_jvm.c')},
  'python': {'sources': files('test_python.c')},
}
