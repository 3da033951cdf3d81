unit_tests += {
  'resolver': {'sources': files('test_resolver.c')},
  'naming': {'sources': files('test_naming.c') + elf_image},
}
