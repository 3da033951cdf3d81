sources += files(
  'allocator.c',
  'bpf_loader.c',
  'bpf_record.c',
  'bpf_sampler.c',
  'collector.c',
  'exposed_file.c',
  'file_name.c',
  'heap_bell.c',
  'heap_channel.c',
  'heap_probes.c',
  'heap_reader.c',
  'heap_record.c',
  'hook_file.c',
  'kernel_names.c',
  'launch.c',
  'perf_event.c',
  'perf_record.c',
  'perf_set.c',
  'perf_waits.c',
  'probe.c',
  'probed_set.c',
  'prober.c',
  'ring.c',
  'ring_set.c',
  'rule_cache.c',
  'socket_table.c',
  'support.c',
  'surveyor.c',
  'switch_probes.c',
  'switch_tracker.c',
  'syscall_name.c',
  'tally_reader.c',
  'uprobe_links.c',
  'x86_64_epilogues.c',
  'x86_64_plain.c',
  'x86_64_probe_entry.c',
  'x86_64_probe_sites.c',
  'x86_64_registers.c',
)

# Each `#define __NR_read 0` becomes `[0] = "read",`.
foreach bits : ['64', '32']
  numbers = custom_target(
    output: 'syscall_numbers_@0@.h'.format(bits),
    command: [cc.cmd_array(), '-E', '-dM', '-include', 'asm/unistd_@0@.h'.format(bits), '-x', 'c', '/dev/null',
              '-o', '@OUTPUT@'])
  sources += custom_target(
    input: numbers,
    output: 'syscall_names_@0@.h'.format(bits),
    capture: true,
    command: [find_program('awk'), 'sub(/^__NR_/, "", $2) { print "[" $3 "] = " quote $2 quote "," }', 'quote="',
              '@INPUT@'])
endforeach
