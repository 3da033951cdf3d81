# The hook's end of the channel, which the tests link with too.
report_sources = files('report.c', 'report_lane.c', 'report_python.c', 'report_self.c', 'report_stack.c',
                       'report_walk.c')

# All but a constructor to call hook_start().
hook_sources = report_sources + files(
  'address_set.c',
  'blocks.c',
  'direct.c',
  'hook.c',
  'jemalloc.c',
  'limits.c',
  'locking.c',
  'lookup.c',
  'malloc.c',
  'mappings.c',
  'moves.c',
  'next.c',
  'operators.c',
  'sampler.c',
)

starter_sources = files('starter.c', 'starter_spawn.c')

# It runs inside other programs, so it is built the same way whatever dwell is built with.
hook_options = ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2']
hook_c_args = ['-fno-sanitize=all', '-fvisibility=hidden', '-fno-builtin-malloc', '-fno-builtin-free',
               '-fno-builtin-realloc', '-fasynchronous-unwind-tables', '-fno-plt', '-U_FILE_OFFSET_BITS']
hook_link_args = ['-fno-sanitize=all', '-Wl,-z,now', '-Wl,-z,nodelete']

hook_library = shared_library('dwell-hook', hook_sources, 'preload.c',
  include_directories: includes,
  c_args: hook_c_args + '-g0',
  link_args: hook_link_args + '-Wl,-z,initfirst',
  override_options: hook_options)

embedded = [['hook_library', hook_library]]

# What a 32-bit program is given instead: a library with nothing in it. A compiler for arm64 cannot make one.
if host_machine.cpu_family() == 'x86_64'
  embedded += [['hook_placeholder', custom_target(
    output: 'placeholder.so',
    command: [cc.cmd_array(), '-m32', '-shared', '-nostdlib', '-s', '-Wl,-z,noexecstack', '-Wl,-z,noseparate-code',
              '-x', 'c', '/dev/null', '-o', '@OUTPUT@'])]]
endif

foreach part : embedded
  sources += custom_target(input: part[1], output: part[0] + '_bytes.c',
                           command: [find_program('../../scripts/embed'), part[0], '@INPUT@', '@OUTPUT@'])
endforeach
