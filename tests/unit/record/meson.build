unit_tests += {
  'resolver': {'sources': files('test_resolver.c')},
  'ledger': {'sources': files('test_ledger.c')},
  'naming': {'sources': files('test_naming.c') + elf_image},
}
