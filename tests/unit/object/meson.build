elf_image = files('elf_image.c')

# Real DWARF for the mutation test: GCC's version 4, and Clang's version 5, which uses the indexed forms.
dwarf_samples = []
dwarf_paths = []
foreach version, compiler : {'4': [find_program('gcc')], '5': [find_program('clang-16', 'clang')]}
  sample = custom_target(
    input: '../../e2e/workloads/inlines.c',
    output: 'dwarf_' + version,
    command: [compiler, '-O2', '-gdwarf-' + version, '@INPUT@', '-o', '@OUTPUT@'])
  dwarf_samples += sample
  dwarf_paths += '-DDWARF_@0@_PATH="@1@"'.format(version, sample.full_path())
endforeach

unit_tests += {
  'demangle': {'sources': files('test_demangle.c')},
  'dwarf': {'sources': files('test_dwarf.c') + elf_image, 'c_args': dwarf_paths, 'args': dwarf_samples},
  'elf_file': {'sources': files('test_elf_file.c') + elf_image},
  'kallsyms': {'sources': files('test_kallsyms.c')},
  'symbols': {'sources': files('test_symbols.c') + elf_image},
}
