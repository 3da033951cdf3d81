sources += files(
  'accounts.c',
  'agent.c',
    'bare_name.c',
  'division.c',
  'division_extract.c',
  'monitor.c',
  'outlets.c',
  'recording.c',
  'registrar.c',
  'roster.c',
  'troubles.c',
)
