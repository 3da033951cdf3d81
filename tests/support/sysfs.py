"""Folders like /sys for machines that the tests do not have. dwell and perf both take one from $SYSFS_PATH."""

from pathlib import Path

INTEL_FORMATS = {
    "event": "config:0-7",
    "umask": "config:8-15",
    "edge": "config:18",
    "pc": "config:19",
    "any": "config:21",
    "inv": "config:23",
    "cmask": "config:24-31",
    "ldlat": "config1:0-15",
    "offcore_rsp": "config1:0-63",
    "frontend": "config1:0-23",
}
AMD_FORMATS = {name: INTEL_FORMATS[name] for name in ("umask", "edge", "inv", "cmask")} | {"event": "config:0-7,32-35"}


def _pmu(number: int, formats: dict[str, str], events: dict[str, str], **files: str) -> dict[str, str]:
    named = {f"format/{name}": text for name, text in formats.items()}
    return {"type": str(number), **files, **named, **{f"events/{name}": text for name, text in events.items()}}


def _memory_box(number: int) -> dict[str, str]:
    events = {
        "cas_count_read": "event=0x04,umask=0x03",
        "cas_count_read.scale": "6.103515625e-5",
        "cas_count_read.unit": "MiB",
    }
    return _pmu(number, INTEL_FORMATS, events, cpumask="0")


# No kernel hands out types from 9000 on, so what is opened by one reaches no real PMU.
_CORE_EVENTS = {"cpu-cycles": "event=0x3c", "mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
MACHINES = {
    "virtual": {"software": {"type": "1"}},
    "intel": {
        "cpu": _pmu(4, INTEL_FORMATS, _CORE_EVENTS),
        "uncore_imc_0": _memory_box(9010),
        "uncore_imc_1": _memory_box(9011),
    },
    "amd": {"cpu": _pmu(4, AMD_FORMATS, {})},
    "hybrid": {
        "cpu_core": _pmu(4, INTEL_FORMATS, _CORE_EVENTS | {"slots": "event=0x00,umask=0x4"}, cpus="0"),
        "cpu_atom": _pmu(9001, INTEL_FORMATS, {"mem-loads": "event=0xd0,umask=0x5,ldlat=3"}, cpus="1"),
    },
    "arm": {
        "armv8_pmuv3_0": _pmu(
            9002, {"event": "config:0-15", "long": "config1:0"}, {"inst_retired": "event=0x0008"}, cpus="0-1"
        )
    },
}


def make_sysfs(root: Path, machine: str) -> Path:
    files = {"devices/system/cpu/online": "0-1"}
    for pmu, contents in MACHINES[machine].items():
        files |= {f"devices/{pmu}/{name}": text for name, text in contents.items()}
        link = root / "bus/event_source/devices" / pmu
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../../devices/{pmu}")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root
