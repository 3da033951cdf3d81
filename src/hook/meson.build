# The hook's end of the channel, which the tests link with too.
report_sources = files('report.c', 'report_lane.c', 'report_self.c', 'report_stack.c', 'report_walk.c')
