hook_folder = meson.project_source_root() / 'src/hook'
unit_tests += {
  'address_set': {'sources': files('test_address_set.c', hook_folder / 'address_set.c')},
  'moves': {'sources': files('test_moves.c', hook_folder / 'moves.c', hook_folder / 'report_self.c')},
  'report_python': {'sources': files('test_report_python.c') + report_sources},
  'sampler': {'sources': files('test_sampler.c', hook_folder / 'sampler.c')},
}
