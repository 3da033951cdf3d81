sources += files(
  'dat_file.c',
  'dat_names.c',
  'dat_pages.c',
  'dat_parts.c',
  'dat_printk.c',
  'dat_read.c',
  'dat_unpack.c',
  'dat_write.c',
  'lanes.c',
  'made_up.c',
)
