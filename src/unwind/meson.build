sources += files(
  'expression.c',
  'module.c',
  'plan.c',
  'walk.c',
  'x86_64_patterns.c',
)
