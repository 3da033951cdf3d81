sources += files(
  'expression.c',
  'imports.c',
  'module.c',
  'plan.c',
  'walk.c',
  'x86_64_decode.c',
  'x86_64_derive.c',
  'x86_64_go_frames.c',
  'x86_64_landmarks.c',
  'x86_64_patterns.c',
  'x86_64_prologue.c',
  'x86_64_trace.c',
)
