unit_tests += {
  'costs': {'sources': files('test_costs.c')},
}
