sources += files(
  'flame.c',
  'flame_layout.c',
  'flame_tree.c',
  'flame_words.c',
  'info_json.c',
  'info_text.c',
  'json.c',
  'outline.c',
  'page.c',
  'quantity.c',
  'report.c',
  'tables.c',
)
