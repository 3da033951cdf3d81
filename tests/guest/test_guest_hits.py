"""`record -e SYSTEM:EVENT` for the whole machine."""

import pytest


@pytest.mark.parametrize("collector", ["bpf", "perf"])
def test_hits_are_counted_and_charged_to_whoever_caused_them(guest, collector):
    assert guest.info(f"hits-{collector}")["lost_samples"] == 0

    def stacks(metric):
        return guest.dwell.folded(f"hits-{collector}.dwell", "--metric", metric)

    calls = stacks("syscalls:sys_enter_getppid").of("hits")
    assert [calls.calling(f"{name};ask").total for name in ("once", "twice", "thrice")] == [20, 40, 60]
    drops = stacks("skb:kfree_skb").of("hits")
    assert drops.calling(r"main;drops;...;udp_sendmsg_\[k\]").total == 20
    assert not drops.calling("perf_trace.*").total
    timers = stacks("timer:hrtimer_expire_entry")
    assert timers.processes == {"[interrupt]"}
    assert timers.total >= 20  # those that end the sleeps, on CPUs that are idle


@pytest.mark.parametrize("collector", ["bpf", "perf"])
def test_a_group_of_perfs_events(guest, collector):
    def stacks(metric):
        return guest.dwell.folded(f"faults-{collector}.dwell", "--metric", metric).of("faults")

    # Without BPF each fault copies a stack, and a stall of the host can fill the ring. Every miss must then be counted.
    lost = guest.info(f"faults-{collector}")["lost_samples"]
    assert lost == 0 or collector == "perf"
    missing = []
    for metric, in_kernel in (("page-faults", 20), ("minor-faults:u", 0)):
        faults = stacks(metric)
        for name, count in (("once", 20), ("twice", 40), ("thrice", 60)):
            missing.append(count - faults.calling(f"{name};touch;poke").total)
        missing.append(in_kernel - faults.calling(r"receive;...;read_zero_\[k\]").total)
    assert min(missing) >= 0 and sum(missing) <= lost, missing
    assert lost or stacks("context-switches").calling("main;family").total >= 1
