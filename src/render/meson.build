sources += files(
  'flame.c',
  'flame_layout.c',
  'flame_tree.c',
  'flame_words.c',
)
