# The scripts and styles that are built into dwell, as C strings.
bundle = find_program('../scripts/bundle')
foreach part : [
  ['script', 'flame_script', 'flame/page.js'],
  ['style', 'flame_style', 'flame/style.css'],
  ['page', 'viewer', 'page/index.html'],
  ['page', 'server', 'server/index.html'],
]
  sources += custom_target(input: part[2], output: part[1] + '_text.c', depfile: part[1] + '_text.c.d',
                           command: [bundle, part[0], part[1], '@INPUT@', '@OUTPUT@'])
endforeach
