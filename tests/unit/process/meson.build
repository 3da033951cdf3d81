unit_tests += {
  'address_space': {'sources': files('test_address_space.c')},
  'proc': {'sources': files('test_proc.c')},
  'mapped_file': {'sources': files('test_mapped_file.c')},
  'scheduler': {'sources': files('test_scheduler.c')},
}
