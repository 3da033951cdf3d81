# The scripts and styles that are built into dwell, each as a C string. Scripts are joined in this order.
embed = find_program('../scripts/embed')
foreach name, parts : {
  'flame_script': files('flame/numbers.js', 'flame/tree.js', 'flame/layout.js', 'flame/graph.js', 'flame/page.js'),
  'flame_style': files('flame/style.css'),
}
  sources += custom_target(input: parts, output: name + '.c', command: [embed, name, '@INPUT@'], capture: true)
endforeach
