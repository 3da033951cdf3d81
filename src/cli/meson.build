cli_sources += files(
  'command.c',
  'export.c',
  'help.c',
  'info.c',
  'main.c',
  'options.c',
  'output.c',
  'reading.c',
  'report.c',
)
