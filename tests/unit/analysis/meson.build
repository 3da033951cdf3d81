unit_tests += {
  'diagnosis': {'sources': files('test_diagnosis.c') + elf_image},
  'costs': {'sources': files('test_costs.c')},
}
