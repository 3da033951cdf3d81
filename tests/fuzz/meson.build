# Without -Dfuzz the targets are only compiled, which keeps them in step with the readers.
fuzz_targets = {'cfi': [], 'demangle': [], 'dwarf': files('../unit/object/elf_image.c'), 'dwell': [], 'elf': [], 'folded': []}

foreach name, helpers : fuzz_targets
  source = 'fuzz_@0@.c'.format(name)
  if get_option('fuzz')
    executable(name, source, helpers, link_args: '-fsanitize=fuzzer', dependencies: [core, dependency('cmocka')])
  else
    static_library(name, source, include_directories: includes)
  endif
endforeach
