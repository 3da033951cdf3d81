elf_image = files('elf_image.c')

unit_tests += {
  'demangle': {'sources': files('test_demangle.c')},
  'elf_file': {'sources': files('test_elf_file.c') + elf_image},
  'kallsyms': {'sources': files('test_kallsyms.c')},
  'symbols': {'sources': files('test_symbols.c') + elf_image},
}
