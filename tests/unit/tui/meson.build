unit_tests += {
  'explorer': {'sources': files('test_explorer.c')},
  'layout': {'sources': files('test_layout.c')},
}
