unit_tests += {
  'flame': {'sources': files('test_flame.c')},
  'listing': {'sources': files('test_listing.c')},
  'stat': {'sources': files('test_stat.c')},
  'text': {'sources': files('test_text.c')},
  'waits': {'sources': files('test_waits.c')},
}
