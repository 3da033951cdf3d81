sources += files(
)
subdir('querier')
