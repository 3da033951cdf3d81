clang = find_program('clang-16', 'clang')
bpftool = find_program('bpftool', '/usr/sbin/bpftool')

# <linux/bpf.h> needs <asm/types.h>, which Debian keeps in a folder for each architecture.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
if multiarch == '' # Clang 16 does not know the option
  multiarch = host_machine.cpu_family() + '-linux-gnu'
endif

sysroot = meson.get_external_property('sys_root', '')
kernel_architecture = {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()]

sampler_object = custom_target(
  input: 'sampler.bpf.c',
  output: 'sampler.bpf.o',
  depfile: 'sampler.bpf.d',
  command: [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding', '-Wall', '-Wextra', '-Werror',
            '-D__TARGET_ARCH_' + kernel_architecture, '-I', meson.project_source_root() / 'src',
            '--sysroot=' + sysroot, '-idirafter', sysroot + '/usr/include' / multiarch,
            '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()),
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

# Linking drops the DWARF and keeps the BTF.
sampler_linked = custom_target(
  input: sampler_object,
  output: 'sampler.linked.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])

sources += custom_target(
  input: sampler_linked,
  output: 'sampler.skeleton.h',
  capture: true,
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'sampler_bpf'])
