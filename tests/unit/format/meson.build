unit_tests += {
  'folded': {'sources': files('test_folded.c')},
  'format': {'sources': files('test_format.c')},
  'table': {
    'sources': files('test_table.c'),
    'c_args': ['-DDOCS_FOLDER="@0@"'.format(meson.project_source_root() / 'docs')],
  },
  'perf_script': {'sources': files('test_perf_script.c')},
  'writers': {'sources': files('test_writers.c')},
  'jfr': {'sources': files('test_jfr.c')},
  'json': {'sources': files('test_json.c')},
  'pprof': {'sources': files('test_pprof.c')},
}
