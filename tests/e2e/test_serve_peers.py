"""`dwell serve` with other people's programs: Grafana's SDK for Node.js, and Prometheus."""

import shutil
import subprocess

import pytest

from support import ROOT
from support.processes import wait_for
from support.prometheus import check_metrics, scraping

MS = 10**6


def test_grafanas_sdk_for_node(dwell, serve, spawn):
    if not shutil.which("node") or not (ROOT / "node_modules/@pyroscope/nodejs").exists():
        pytest.skip("needs node and @pyroscope/nodejs: run npm ci")
    server = serve(env={"DWELL_WRITE_TOKEN": "secret"})
    script = ROOT / "tests/e2e/workloads/pyroscope_sdk.cjs"
    spent_ms = float(spawn("node", script, server.url, "secret", stdout=subprocess.PIPE).stdout.readline())

    def has_arrived(selector, metric):
        return dwell("query", "--url", server.url, selector, "--metric", metric, status=None).returncode == 0

    wait_for(lambda: has_arrived('{route="/cart"}', "wall") and has_arrived("shop", "live"), "the SDK's profiles")

    wall = server.folded('{service_name="shop", region="eu", route="/cart"}', "--metric", "wall")
    assert wall.calling(r".*:checkout:\d+;...;.*:spin:\d+").total > 0.8 * wall.total
    # The SDK counts ticks, and on a busy machine misses some, or labels some from after the spin.
    assert 0.25 * spent_ms * MS < wall.total < 4 * spent_ms * MS
    dwell("query", "--url", server.url, '{service_name="shop"}', "--metric", "live", "-o", "live.dwell")
    heaviest = dwell.json("report", "live.dwell")["functions"][0]
    assert ":hoard:" in heaviest["name"] and heaviest["self"] == pytest.approx(32 << 20, rel=0.3)


def test_prometheus_scrapes_with_a_token(dwell, serve):
    server = serve(env={"DWELL_READ_TOKEN": "secret"})
    server.ingest("a", "main 1")
    for number in range(3):
        server.request(f'/no"such\\{number}', status=404)
    check_metrics(server.request("/metrics", headers={"Authorization": "Bearer secret"}).text)
    with scraping(dwell.folder, "{}:{}".format(*server.address), authorization={"credentials": "secret"}) as prometheus:
        found = prometheus.wait_for('dwell_server_requests_total{route!="/metrics"}')
        assert {(labels["route"], labels["status"]): value for labels, value in found} == {
            ("/ingest", "200"): 1,
            ("other", "404"): 3,
        }
        assert prometheus.wait_for("dwell_store_series == 1 and process_resident_memory_bytes > 1e6")
        assert prometheus.wait_for("abs(time() - process_start_time_seconds) < 300")
