"""From the package and from a clone alike, dwell records redis and draws its flame graph."""

import dataclasses
import json
import os
import shutil
from xml.etree import ElementTree

import pytest
from system import output_of

from support import ROOT

FILES = "find /etc /lib/ /usr -iname '*dwell*'"


def expect_redis(system, dwell, folder):
    """What scripts/demo left in the folder."""
    info = json.loads(system(f"cd {folder} && {dwell} info --json"))
    assert info["collector"] == "bpf"
    graph = "".join(ElementTree.parse(system.home / folder / "flame.svg").getroot().itertext())
    for function in ("main", "aeMain", "readQueryFromClient", "processCommand"):
        assert function in graph


def run_demo(system):
    shutil.copy(ROOT / "scripts/demo", system.home)
    system("./demo dwell")
    expect_redis(system, "dwell", ".")


def test_the_package_records_redis_with_nothing_that_it_recommends(with_package):
    system = with_package("package")
    system.install("./dwell.deb redis-tools")
    run_demo(system)
    assert "on Debian, libsqlite3-0" in system("! dwell serve --listen 127.0.0.1:0 2>&1")

    assert system(FILES)
    system("dpkg --purge dwell")
    assert system(FILES) == ""


@pytest.fixture(scope="module")
def clone(fresh):
    system = dataclasses.replace(fresh("clone"), ccache=os.environ.get("RELEASE_CCACHE", ""))
    system.install("git make")
    if system.ccache:
        system.install("ccache")
        system("printf 'hash_dir = false\\nmax_size = 0\\n' >/etc/ccache.conf")
    output_of("git", "init", "--quiet", "--bare", "--initial-branch=main", system.home / "origin.git")
    output_of("git", "-C", ROOT, "push", "--quiet", system.home / "origin.git", "HEAD:refs/heads/main")
    system("git clone --quiet file:///root/origin.git dwell")
    return system


def test_a_clone_runs_the_demo_and_installs(clone):
    clone("cd dwell && make demo")
    expect_redis(clone, "build/dwell", "dwell")

    clone("make -C dwell install")
    clone("mv dwell elsewhere")
    try:
        run_demo(clone)
    finally:
        clone("mv elsewhere dwell")
    clone("make -C dwell uninstall")
    assert clone(FILES) == ""


def test_a_clone_passes_its_tests(clone):
    assert " 0 failed" in clone("cd dwell && make test").splitlines()[-1]
