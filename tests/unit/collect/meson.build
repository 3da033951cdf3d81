unit_tests += {
  'rule_cache': {'sources': files('test_rule_cache.c')},
  'kernel_texts': {'sources': files('test_kernel_texts.c')},
  'rings': {'sources': files('test_rings.c')},
}
