"""Several files at once, whose metrics are not the same."""

import pytest

from support.profile_file import Binary, Recording, WallRecording, function

MS = 10**6
MAIN = function(Binary("/bin/app"), "main")


@pytest.fixture(autouse=True)
def _files(tmp_path):
    files = {
        "wall": WallRecording().run(MAIN, count=2).wait(MAIN, cause="sleep", length=50 * MS),
        "cpu": Recording().add(MAIN, weight=10 * MS),
        "clock": Recording().add(MAIN, weight=100 * MS, metric="task-clock:u"),
        "counts": b"other 7\n",
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(bytes(contents))


@pytest.mark.parametrize("options", [("--metric", "cpu"), ("--metric", "task-clock")])
def test_cpu_time_adds_up_under_any_name(dwell, options):
    done = dwell("export", "clock", "wall", "cpu", "-f", "folded", *options)
    assert done.stdout == f"app;main {112 * MS}\n"
    assert "taking 'task-clock:u' of clock as 'cpu'" in done.stderr


def test_wall_is_the_default_wherever_it_was_recorded(dwell):
    done = dwell("export", "cpu", "wall", "-f", "folded")
    assert done.stdout == dwell("export", "wall", "-f", "folded").stdout
    assert "cpu measures 'cpu' (nanoseconds), so it adds nothing to 'wall'" in done.stderr


def test_a_format_with_several_metrics_keeps_them_all(dwell):
    assert "clock measures 'cpu'" in dwell("export", "clock", "wall", "counts", "-o", "all.dwell").stderr
    for files in (["all.dwell"], ["clock", "wall", "counts"]):
        totals = {name: metric["total"] for name, metric in dwell.json("info", *files)["metrics"].items()}
        assert totals == {"cpu": 102 * MS, "wall": 52 * MS, "wait": 50 * MS, "samples": 7}


def test_a_file_without_the_metric_that_was_asked_for_is_named(dwell):
    done = dwell("export", "wall", *["counts"] * 20, "--metric", "wait", "-f", "folded")
    assert done.stdout == f"app;main;[wait:sleep] {50 * MS}\n"
    assert "counts measures 'samples' (count), so it adds nothing to 'wait' (nanoseconds) of wall" in done.stderr
    assert "12 more files" in done.stderr


def test_diff_compares_cpu_time_under_any_name(dwell):
    result = dwell.json("diff", "wall", "clock")
    assert (result["metric"], result["base_total"], result["new_total"]) == ("cpu", 2 * MS, 100 * MS)
