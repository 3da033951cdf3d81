unit_tests += {
  'flame': {'sources': files('test_flame.c')},
}
