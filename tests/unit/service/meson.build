unit_tests += {
  'label_set': {'sources': files('test_label_set.c')},
  'selector': {'sources': files('test_selector.c')},
}
