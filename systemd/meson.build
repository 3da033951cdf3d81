foreach unit : ['dwell-agent.service', 'dwell-server.service']
  configure_file(input: unit + '.in', output: unit,
                 configuration: {'DWELL': get_option('prefix') / get_option('bindir') / 'dwell'},
                 install_dir: get_option('systemd_units'))
endforeach
install_data('dwell.conf', install_dir: 'lib/sysusers.d')

# Not into /etc, where a second installation would undo the user's changes.
install_data('agent.alloy', 'server.env', install_dir: get_option('datadir') / 'doc/dwell/examples')
