"""The tables of drops, network devices and workqueues, from generated traces."""

import pytest

from support.trace_file import TraceFile

CODE = 0xFFFFFFFF81000000
NET_RX, TX_BUSY = 3, 0x10


@pytest.fixture
def table(dwell):
    def report(trace, name, *options):
        path = trace.save(dwell.folder / "trace.dat")
        dwell("report", path, "--table", name, *options)
        return dwell.json("report", path, "--table", name, *options)

    return report


def begin():
    trace = TraceFile()
    trace.add("print", 0, buf="start")
    for number, name in enumerate(("udp_rcv", "nf_hook_slow", "flush", "trim")):
        trace.symbol(CODE + 0x1000 * number, name)
    return trace


@pytest.mark.parametrize(("name", "preset"), [("drops", "net"), ("netdev", "net"), ("workqueues", "workqueue")])
def test_a_table_without_its_events_says_what_to_record(dwell, name, preset):
    path = begin().save(dwell.folder / "trace.dat")
    assert f"--preset {preset}" in dwell("report", path, "--table", name, status=2).stderr


def test_drops_have_the_reasons_of_their_kernel(table):
    trace = begin()
    trace.declare(
        "skb:kfree_skb",
        "void *skbaddr; void *location; unsigned short protocol; int reason",
        '"%pS %s", REC->location, __print_symbolic(REC->reason, { 7, "NO_SOCKET" }, { 9, "NETFILTER_DROP" })',
    )
    for time, offset, protocol, reason in (
        (1, 8, 0x800, 7),
        (2, 40, 0x800, 7),
        (3, 0x1008, 0x86DD, 9),
        (4, 8, 0x86DD, 7),
    ):
        trace.add("kfree_skb", time * 1000, location=CODE + offset, protocol=protocol, reason=reason)
    trace.add("kfree_skb", 5000, location=0x1234, protocol=0x9999, reason=9)
    result = table(trace, "drops")
    assert [(row["count"], row["reason"], row["place"], row["protocol"]) for row in result["rows"]] == [
        (2, "NO_SOCKET", "udp_rcv", "IPv4"),
        (1, "NETFILTER_DROP", "nf_hook_slow", "IPv6"),
        (1, "NO_SOCKET", "udp_rcv", "IPv6"),
        (1, "NETFILTER_DROP", "0x1234", "0x9999"),
    ]
    assert [(row["reason"], row["count"]) for row in result["reasons"]] == [("NO_SOCKET", 3), ("NETFILTER_DROP", 2)]
    assert result["without_symbol"] == 1
    limited = table(trace, "drops", "--time", "2us..4us", "--limit", 1)
    assert (limited["count"], len(limited["rows"])) == (2, 1)


def network(*events):
    """Each event is (time, name, fields). A packet's buffer is always the same one, unless the fields say otherwise."""
    trace = begin()
    for name in "netif_rx", "netif_receive_skb", "net_dev_queue", "net_dev_start_xmit", "net_dev_xmit":
        trace.declare(f"net:{name}", "void *skbaddr; int rc; u32 len; string name")
    for name in "skb_copy_datagram_iovec", "consume_skb":
        trace.declare(f"skb:{name}", "void *skbaddr; int len; void *location", '"%pS", REC->location')
    trace.declare("skb:kfree_skb", "void *skbaddr; unsigned short protocol")
    trace.symbol(CODE + 0x4000, "unix_stream_read_generic")
    for name in "irq_handler_entry", "irq_handler_exit", "softirq_raise", "softirq_entry", "softirq_exit":
        trace.declare(f"irq:{name}", "unsigned int vec")
    for time, name, fields in events:
        trace.add(name, time, fields={"vec": NET_RX} if "irq" in name else {"skbaddr": 0x1000, **fields})
    return trace


def stages(result, device, direction):
    (row,) = (row[direction] for row in result["rows"] if row["device"] == device)
    totals = {key: value["total_ns"] for key, value in row.items() if isinstance(value, dict) and value["count"]}
    return row["packets"], row["incomplete"], totals


ETH, VLAN, LO = {"name": "eth0"}, {"name": "eth0.5"}, {"name": "lo"}


def test_a_packet_is_followed_from_its_interrupt(table):
    trace = network(
        (100, "irq_handler_entry", {}),
        (102, "softirq_raise", {}),
        (104, "irq_handler_exit", {}),
        (110, "softirq_entry", {}),
        (130, "netif_receive_skb", ETH),
        (140, "softirq_exit", {}),
        (430, "skb_copy_datagram_iovec", {}),
        (440, "consume_skb", {}),
        (500, "netif_receive_skb", ETH),  # outside any poll, and freed without an event
        (9000, "netif_receive_skb", ETH),
        (9007, "consume_skb", {}),
    )
    result = table(trace, "netdev")
    times = {"interrupt_to_poll": 10, "poll_to_stack": 20, "stack_to_copy": 300, "arrival_to_copy": 330}
    assert stages(result, "eth0", "receive") == (3, 1, {**times, "stack_to_free": 7})
    assert result["reused_buffers"] == 1
    assert stages(table(trace, "netdev", "--time", "1us.."), "eth0", "receive") == (1, 0, {"stack_to_free": 7})


@pytest.mark.parametrize(
    ("length", "name", "fields", "times"),
    [
        (52, "skb_copy_datagram_iovec", {"len": 4096}, {}),
        (52, "skb_copy_datagram_iovec", {"len": 24}, {"stack_to_copy": 800, "arrival_to_copy": 800}),
        (1500, "skb_copy_datagram_iovec", {"len": 4096}, {"stack_to_copy": 800, "arrival_to_copy": 800}),
        (52, "consume_skb", {"location": CODE + 0x4008}, {}),
        (52, "kfree_skb", {"protocol": 0}, {}),
        (52, "kfree_skb", {"protocol": 0x800}, {"stack_to_free": 800}),
    ],
)
def test_a_local_socket_that_gets_a_packets_buffer_does_not_lengthen_it(table, length, name, fields, times):
    trace = network((100, "netif_receive_skb", {**ETH, "len": length}), (900, name, fields))
    assert stages(table(trace, "netdev"), "eth0", "receive") == (1, int(not times), times)


def test_a_buffer_passes_through_stacked_devices_and_a_busy_driver(table):
    trace = network(
        (100, "net_dev_queue", VLAN),
        (101, "net_dev_start_xmit", VLAN),
        (110, "net_dev_queue", ETH),
        (112, "net_dev_start_xmit", ETH),
        (113, "net_dev_xmit", {**ETH, "rc": TX_BUSY}),
        (121, "net_dev_xmit", VLAN),
        (210, "net_dev_start_xmit", ETH),
        (215, "net_dev_xmit", ETH),
        (815, "consume_skb", {}),
    )
    result = table(trace, "netdev")
    assert stages(result, "eth0.5", "transmit") == (1, 0, {"queue": 1, "driver": 20})
    assert stages(result, "eth0", "transmit") == (1, 0, {"queue": 100, "driver": 5, "driver_to_free": 600})


def test_loopback_and_a_gap(table):
    trace = network(
        (100, "net_dev_queue", LO),
        (101, "net_dev_start_xmit", LO),
        (102, "netif_rx", LO),
        (104, "net_dev_xmit", LO),
        (112, "netif_receive_skb", LO),
        (900, "consume_skb", {}),
    )
    trace.lose(500, cpu=0, count=3)
    result = table(trace, "netdev")
    assert stages(result, "lo", "transmit") == (1, 0, {"queue": 1, "driver": 3})
    assert stages(result, "lo", "receive") == (1, 1, {"backlog_to_stack": 10})


def test_work_items_that_come_again_are_cancelled_or_are_cut(table):
    flush, trim = {"work": 0x100, "function": CODE + 0x2000}, {"work": 0x200, "function": CODE + 0x3000}
    trace = begin()
    for step, more in ("queue_work", "; string workqueue"), ("execute_start", ""), ("execute_end", ""):
        trace.declare(f"workqueue:workqueue_{step}", f"void *work; void *function{more}", '"%ps", REC->function')
    for time, step, tid, item in (
        (10, "execute_start", 8, trim),
        (15, "execute_end", 8, trim),
        (100, "queue_work", 1, flush),
        (130, "execute_start", 7, flush),
        (140, "queue_work", 7, flush),  # while it runs
        (330, "execute_end", 7, flush),
        (340, "execute_start", 7, flush),
        (400, "queue_work", 1, trim),
        (900, "queue_work", 1, trim),
        (901, "execute_start", 8, trim),
        (903, "execute_end", 8, trim),
    ):
        trace.add(f"workqueue_{step}", time, tid=tid, **item, **({"workqueue": "events"} if "queue" in step else {}))
    result = table(trace, "workqueues")
    assert [
        (row["function"], row["workqueue"], row["count"], row["queued"]["total_ns"], row["running"]["total_ns"])
        for row in result["rows"]
    ] == [("flush", "events", 2, 230, 200), ("trim", None, 1, 0, 5), ("trim", "events", 2, 1, 2)]
    assert [result[f"without_{part}"] for part in ("queueing", "start", "end")] == [1, 1, 1]
    longest = result["longest_running"][0]
    assert (longest["function"], longest["time_ns"], longest["length_ns"], longest["tid"]) == ("flush", 130, 200, 7)
