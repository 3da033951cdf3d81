sources += files(
  'allocator.c',
  'bpf_loader.c',
  'bpf_record.c',
  'bpf_sampler.c',
  'branch_filter.c',
  'collector.c',
  'counter_set.c',
  'counter_witness.c',
  'event_list.c',
  'event_trial.c',
  'exposed_file.c',
  'file_name.c',
  'heap_bell.c',
  'heap_channel.c',
  'heap_probes.c',
  'heap_reader.c',
  'heap_record.c',
  'hit_record.c',
  'hit_set.c',
  'hook_file.c',
  'kernel_names.c',
  'late_close.c',
  'launch.c',
  'perf_event.c',
  'perf_record.c',
  'perf_registers.c',
  'perf_set.c',
  'perf_waits.c',
  'probe.c',
  'probe_costs.c',
  'probe_python.c',
  'probe_sites.c',
  'probed_set.c',
  'prober.c',
  'ring.c',
  'ring_page.c',
  'ring_set.c',
  'rule_cache.c',
  'socket_table.c',
  'support.c',
  'surveyor.c',
  'switch_probes.c',
  'switch_tracker.c',
  'syscall_name.c',
  'tally_reader.c',
  'tracefs.c',
  'tracefs_ids.c',
  'tracefs_instance.c',
  'tracefs_reader.c',
  'tracepoints.c',
  'uprobe_links.c',
)

# arm64 has no header for the system calls of 32-bit programs, so they go by their numbers.
if host_machine.cpu_family() == 'aarch64'
  sources += files('aarch64_probe_code.c')
  syscall_headers = {'64': 'asm/unistd.h', '32': '/dev/null'}
else
  sources += files('x86_64_epilogues.c', 'x86_64_plain.c', 'x86_64_probe_code.c')
  syscall_headers = {'64': 'asm/unistd_64.h', '32': 'asm/unistd_32.h'}
endif

# Each `#define __NR_read 0` becomes `[0] = "read",`.
foreach bits, header : syscall_headers
  numbers = custom_target(
    output: 'syscall_numbers_@0@.h'.format(bits),
    command: [cc.cmd_array(), '-E', '-dM', '-include', header, '-x', 'c', '/dev/null', '-o', '@OUTPUT@'])
  sources += custom_target(
    input: numbers,
    output: 'syscall_names_@0@.h'.format(bits),
    capture: true,
    command: [find_program('awk'),
              'sub(/^__NR_/, "", $2) && $2 !~ /^(syscalls|arch_specific_syscall)$/ { print "[" $3 "] = " q $2 q "," }',
              'q="', '@INPUT@'])
endforeach
