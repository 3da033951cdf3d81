sources += files(
  'blob.c',
  'jvm.c',
  'layout.c',
  'method.c',
  'reader.c',
  'routine.c',
  'site.c',
  'unloading.c',
  'vm.c',
  'x86_64_ahead.c',
  'x86_64_step.c',
)
