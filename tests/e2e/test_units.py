"""The systemd units and their examples, as far as they can be judged without systemd running."""

import re
import shutil
import subprocess

import pytest

from support import ROOT
from support.processes import WITH_OWN_PROC


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize(("name", "most_exposure"), [("dwell-agent.service", 40), ("dwell-server.service", 15)])
def test_systemd_accepts_a_unit_and_finds_it_confined(binary, tmp_path, name, most_exposure):
    unit = tmp_path / name
    unit.write_text((ROOT / f"systemd/{name}.in").read_text().replace("@DWELL@", str(binary)))
    verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and name not in verified.stderr, verified.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=true", f"--threshold={most_exposure}", unit], check=True)


@pytest.mark.root
def test_the_agents_example_names_each_process(dwell):
    checked = dwell.under(*WITH_OWN_PROC)("agent", "--check", ROOT / "systemd/agent.alloy")
    assert checked.stderr == ""
    assert re.search(r'1 +dwell +{service_name="(?!unspecified)', checked.stdout)
