unit_tests += {
  'config': {'sources': files('test_config.c')},
  'config_choose': {'sources': files('test_config_choose.c')},
  'regex': {'sources': files('test_regex.c')},
  'accounts': {'sources': files('test_accounts.c')},
  'division': {'sources': files('test_division.c')},
  'http_words': {'sources': files('test_http_words.c')},
  'label_set': {'sources': files('test_label_set.c')},
  'roster': {'sources': files('test_roster.c')},
  'selector': {'sources': files('test_selector.c')},
}

unit_tests += {
  'profile_type': {'sources': files('test_profile_type.c')},
  'store': {'sources': files('test_store.c')},
  'store_faults': {
    'sources': files('test_store_faults.c'),
    'c_args': ['-DDATA_FOLDER="@0@"'.format(meson.current_source_dir())],
  },
  'store_model': {'sources': files('test_store_model.c')},
  'weights': {'sources': files('test_weights.c')},
}

foreach name : ['parcel', 'schedule', 'sender', 'spool']
  unit_tests += {name: {'sources': files('test_@0@.c'.format(name))}}
endforeach
