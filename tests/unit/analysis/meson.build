unit_tests += {
  'basic_blocks': {'sources': files('test_basic_blocks.c')},
  'diagnosis': {'sources': files('test_diagnosis.c') + elf_image},
  'disassembler': {'sources': files('test_disassembler.c')},
  'source_file': {'sources': files('test_source_file.c')},
  'tally_tables': {'sources': files('test_tally_tables.c')},
  'costs': {'sources': files('test_costs.c')},
  'distributions': {'sources': files('test_distributions.c')},
  'diff': {'sources': files('test_diff.c')},
  'counts': {'sources': files('test_counts.c')},
  'topdown': {'sources': files('test_topdown.c')},
  'pacing': {'sources': files('test_pacing.c')},
  'waits': {'sources': files('test_waits.c')},
}
