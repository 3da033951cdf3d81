project('dwell', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DDWELL_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wvla', '-Wundef', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wwrite-strings',
  '-Wno-missing-field-initializers', '-fstack-protector-strong',
  language: 'c')

if host_machine.cpu_family() == 'aarch64'
  add_project_arguments('-fsigned-char', language: 'c') # as on x86-64, where the tests run
elif host_machine.cpu_family() != 'x86_64'
  error('dwell runs on x86-64 and arm64 only')
endif

cc.has_header('Zydis/Zydis.h', required: true) # loaded on first use
cc.has_header('perfmon/pfmlib.h', required: true) # likewise

includes = include_directories('src')
libraries = [
  dependency('threads'),
  dependency('libbpf', version: '>= 1.1'),
  dependency('liblzma'),
  dependency('libpcre2-8'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('libdeflate'),
  dependency('libxxhash').partial_dependency(compile_args: true),
  dependency('libdebuginfod').partial_dependency(compile_args: true), # loaded on first use
  dependency('capstone').partial_dependency(compile_args: true), # loaded on first use
  dependency('libmicrohttpd').partial_dependency(compile_args: true), # loaded on first use
  dependency('libcurl', version: '>= 7.87').partial_dependency(compile_args: true), # loaded on first use
  dependency('sqlite3').partial_dependency(compile_args: true), # loaded on first use
  cc.find_library('iberty'),
  cc.find_library('m'),
]

# In the order of docs/architecture.md. Each folder adds its files to `sources`; cli sets `cli_sources`.
sources = []
cli_sources = []
foreach folder : ['bpf', 'hook', 'base', 'pmu', 'profile', 'object', 'process', 'unwind', 'collect', 'runtime', 'record',
                  'analysis', 'render', 'tui', 'format', 'service', 'cli']
  subdir('src' / folder)
endforeach
subdir('web')

core = declare_dependency(
  link_with: static_library('core', sources, include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries)

dwell = executable('dwell', cli_sources, dependencies: core, install: true)

# dwell writes its own man pages and completions, so a cross build has them only with an exe_wrapper.
if meson.can_run_host_binaries() and get_option('b_sanitize') == 'none'
  manual = custom_target(
    output: ['man1', 'dwell.bash', '_dwell', 'dwell.fish'],
    command: [dwell, '--write-manual', '@OUTDIR@'],
    install: true,
    install_dir: [get_option('mandir'), get_option('datadir') / 'bash-completion/completions',
                  get_option('zsh_completions'), get_option('datadir') / 'fish/vendor_completions.d'])
  alias_target('manual', manual)
endif

# For LD_PRELOAD with ASPROF_COMMAND. It is built here to lie beside dwell, where it looks for that first.
shared_library('dwell', hook_sources, starter_sources,
  include_directories: includes,
  c_args: hook_c_args + '-DINSTALLED_DWELL="@0@"'.format(get_option('prefix') / get_option('bindir') / 'dwell'),
  link_args: hook_link_args + '-Wl,-z,initfirst',
  override_options: hook_options,
  install: true)

subdir('systemd')

if get_option('tests')
  subdir('tests/unit')
endif
if get_option('tests') or get_option('fuzz')
  subdir('tests/fuzz')
endif
