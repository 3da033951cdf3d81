cli_sources += files(
  'command.c',
  'export.c',
  'help.c',
  'info.c',
  'main.c',
  'options.c',
  'output.c',
  'reading.c',
  'record.c',
  'record_options.c',
  'record_status.c',
  'report.c',
)
