# One program for each FOLDER/test_NAME.c. A folder adds 'NAME': {'sources': …} to `unit_tests`, with 'c_args',
# 'dependencies', 'args' and 'priority' where a test needs them.
cmocka = dependency('cmocka')

foreach folder : ['hook', 'base', 'pmu', 'profile', 'object', 'process', 'unwind', 'collect', 'runtime', 'record', 'analysis',
                  'render', 'tui', 'format', 'service']
  unit_tests = {}
  subdir(folder)
  foreach name, unit : unit_tests
    program = executable('@0@_@1@'.format(folder, name), unit['sources'],
      c_args: unit.get('c_args', []),
      dependencies: [core, cmocka] + unit.get('dependencies', []))
    test(name, program, suite: folder, args: unit.get('args', []), timeout: 300,
      priority: unit.get('priority', 0))
  endforeach
endforeach
