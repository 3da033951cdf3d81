# Without -Dfuzz the targets are only compiled, which keeps them in step with the readers.
fuzz_targets = {'cfi': [], 'demangle': [], 'dwarf': files('../unit/object/elf_image.c'), 'dwell': [],
                'elf': [], 'folded': [], 'perf_script': [], 'jfr': [],
                'otlp': [], 'pprof': []}
fuzz_targets += {'cpuprofile': [], 'json': [], 'speedscope': [],
                'otlp': [], 'pprof': []}
fuzz_targets += {'config': []}
fuzz_targets += {'perf_data': [], 'store_weights': []}
fuzz_targets += {'heap_channel': [], 'asprof': []}
fuzz_targets += {'allocator': []}
fuzz_targets += {'go_table': []}
fuzz_targets += {'data_types': []}
fuzz_targets += {'spool': []}
fuzz_targets += {'trace_dat': [], 'trace_text': []}
fuzz_targets += {'selector': [], 'querier': []}
fuzz_targets += {'ingest': [], 'push': []}
fuzz_targets += {'trace_type': []}
fuzz_targets += {'event_syntax': []}
fuzz_targets += {'perf_map': [], 'jitdump': []}

fuzz_programs = []
foreach name, helpers : fuzz_targets
  source = 'fuzz_@0@.c'.format(name)
  if get_option('fuzz')
    fuzz_programs += executable(name, source, helpers, link_args: '-fsanitize=fuzzer',
      dependencies: [core, dependency('cmocka')])
  else
    static_library(name, source, include_directories: includes)
  endif
endforeach
if get_option('fuzz')
  alias_target('fuzz', fuzz_programs)
endif
