unit_tests += {
  'aarch64_libraries': {'sources': files('test_aarch64_libraries.c')},
  'backtrace': {'sources': files('test_backtrace.c', 'small_walk.c', 'target.c')},
  'cfi': {'sources': files('test_cfi.c', 'image.c')},
  'derive': {'sources': files('test_derive.c')},
  'emulated': {
    'sources': files('test_emulated.c', 'small_walk.c'),
    'c_args': ['-DPROGRAM_SOURCE="@0@"'.format(meson.current_source_dir() / 'emulated_program.c')],
    'dependencies': [dependency('unicorn')],
  },
  'expression': {'sources': files('test_expression.c')},
  'libdw': {'sources': files('test_libdw.c'), 'dependencies': [dependency('libdw'), dependency('libelf')]},
  'stepped': {
    'priority': 1, # the longest, so it starts first
    'sources': files('test_stepped.c', 'small_walk.c', 'target.c'),
    'c_args': ['-DPROGRAM_SOURCE="@0@"'.format(meson.current_source_dir() / 'stepped_program.c')],
  },
  'walk': {'sources': files('test_walk.c', 'image.c', 'small_walk.c')},
}
