"""The release as a stranger gets it, in fresh Debian systems under build-release. Each run makes them anew."""

import os
import shutil

import pytest
from system import bootstrap

from support import ROOT

FOLDER = ROOT / "build-release"


@pytest.fixture(scope="session")
def fresh():
    """fresh(name) gives a minimal Debian."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    FOLDER.mkdir(mode=0o700, exist_ok=True)  # they have setuid programs, and get no updates
    base = bootstrap(FOLDER / "base")
    return lambda name: base.copy(FOLDER / name)


@pytest.fixture(scope="session")
def with_package(fresh):
    """with_package(name) gives one in which `make deb`'s package is /root/dwell.deb, and not installed."""
    (package,) = ROOT.glob("build-deb/dwell_*.deb")

    def make(name):
        system = fresh(name)
        shutil.copy(package, system.home / "dwell.deb")
        return system

    return make
