foreach name : ['buffer', 'cursor', 'decimal', 'error', 'escape', 'file', 'index', 'input', 'json_reader', 'map',
                'pattern', 'protobuf', 'radix', 'vector']
  unit_tests += {name: {'sources': files('test_@0@.c'.format(name))}}
endforeach
