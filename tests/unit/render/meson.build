unit_tests += {
  'flame': {'sources': files('test_flame.c')},
  'text': {'sources': files('test_text.c')},
}
