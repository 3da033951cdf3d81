"""What the agent sends, and to whom. One agent pushes one program's profile to many endpoints at once."""

import base64
import contextlib
import os
import shutil
import signal
import ssl
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from support.agent import configuration, namespace, started_agent
from support.dwell import Dwell
from support.expect import expect_shares
from support.folded import Folded
from support.processes import wait_for
from support.receiver import CONNECT_ROUTE, CPU_TYPE, receiver
from support.server import serving

pytestmark = pytest.mark.root

TOKEN, PASSWORD, API_KEY = "token-4f1c9a", "password-77e2", "api-key-b03d5e"
BEARER = 'bearer_token_file = "token"'
API_HEADER = f'headers = {{ "X-Api-Key" = "{API_KEY}", "X-Scope-OrgID" = "team" }}'


def block(name, *lines):
    return "\n".join((f"{name} {{", *lines, "}"))


def endpoint(name, url, *lines):
    backoff = ('min_backoff_period = "50ms"', 'max_backoff_period = "200ms"')
    return block("endpoint", f'name = "{name}"', f'url = "{url}"', *backoff, *lines)


def certify(folder, name):
    """A certificate that is its own authority."""
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
    files = f"-addext subjectAltName=DNS:{name} -keyout {name}.key -out {name}.pem"
    subprocess.run(f"{command} {files}".split(), cwd=folder, check=True, capture_output=True)


def tls_context(folder, *, wants_certificate=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(folder / "server.localhost.pem", folder / "server.localhost.key")
    if wants_certificate:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(folder / "client.pem")
    return context


def list_endpoints(to):
    trust = ('ca_file = "server.localhost.pem"', 'server_name = "server.localhost"')
    own = ('cert_file = "client.pem"', 'key_file = "client.key"')
    basic = block("basic_auth", 'username = "u"', f'password = "{PASSWORD}"')
    return [
        endpoint("otlp", to.otlp.url, 'protocol = "otlp"', basic),
        endpoint("late", to.late.url, BEARER),
        endpoint("guarded", to.guarded.url, 'bearer_token_file = "rotated"'),
        endpoint("moved", to.moved.url + "/old", BEARER, API_HEADER),
        endpoint("proxied", to.down.url, f'proxy_url = "{to.proxy.url}"'),
        endpoint("mutual", to.mutual.url, block("tls_config", *trust, *own)),
        endpoint("unverified", to.unverified.url, block("tls_config", "insecure_skip_verify = true")),
        endpoint("unknown_authority", to.untrusted.url, block("tls_config", trust[1])),
        endpoint("other_authority", to.untrusted.url, block("tls_config", 'ca_file = "client.pem"', trust[1])),
        endpoint("other_name", to.untrusted.url, block("tls_config", trust[0])),
        endpoint("old_version", to.untrusted.url, block("tls_config", *trust, 'min_version = "TLS13"')),
    ]


def start_receivers(stack, folder):
    certify(folder, "server.localhost")
    certify(folder, "client")
    plain = ("plain", "otlp", "guarded", "moved", "elsewhere", "proxy", "unwanted_proxy")
    made = {name: receiver() for name in plain} | {name: receiver(started=False) for name in ("late", "down")}
    made |= {name: receiver(tls_context(folder)) for name in ("unverified", "untrusted")}
    made["mutual"] = receiver(tls_context(folder, wants_certificate=True))
    to = SimpleNamespace(**{name: stack.enter_context(server) for name, server in made.items()})

    def guard(request):
        given = request.headers["Authorization"]
        return None if given == f"Bearer {TOKEN}-new" else (401, {}, f"not valid: {given}".encode())

    def redirect(request):
        place = "/new" if request.path.startswith("/old") else to.elsewhere.url
        return 307, {"Location": place + CONNECT_ROUTE}, b""

    to.guarded.intercept, to.moved.intercept = guard, redirect
    return to


@pytest.fixture(scope="module")
def run(binary, build, tmp_path_factory):
    """An agent is stopped, and a second killed, while a server is down and one refuses the token. A third goes on."""
    if os.geteuid() != 0 or not shutil.which("openssl"):
        pytest.skip("needs root and openssl")
    folder = tmp_path_factory.mktemp("push")
    with contextlib.ExitStack() as stack:
        to = start_receivers(stack, folder)
        (folder / "token").write_text(f"{TOKEN}\n")
        (folder / "rotated").write_text(f"{TOKEN}\n")
        (folder / "config").write_text(configuration(to.plain.url, "shares", writer="\n".join(list_endpoints(to))))
        entry = stack.enter_context(namespace(folder))
        proxies = (f"{name}={to.unwanted_proxy.url}" for name in ("http_proxy", "HTTPS_PROXY", "ALL_PROXY"))
        inside = Dwell(binary, folder).under(*entry, "env", "-u", "no_proxy", "-u", "NO_PROXY", *proxies)

        def waiting(agent, *names):
            return sum(agent.metric("dwell_agent_spool_profiles", endpoint=name) for name in names)

        with started_agent(inside, "config") as agent:
            subprocess.run([*map(str, entry), build("shares.c", "-g"), "600"], check=True)
            wait_for(lambda: to.plain.profiles, "a profile")
            assert agent.stop() == 0
        log = agent.log
        spooled = b"".join(path.read_bytes() for path in folder.glob("dwell-spool/*/*"))
        with started_agent(inside, "config") as agent:
            agent.stop(signal.SIGKILL)
        with started_agent(inside, "config") as agent:
            wait_for(lambda: agent.log.count("wait in the spool") >= 6, "the failures to be told")
            to.late.start()
            (folder / "next").write_text(f"{TOKEN}-new\n")
            (folder / "next").replace(folder / "rotated")
            sound = ("late", "guarded", "otlp", "moved", "proxied", "mutual", "unverified")
            wait_for(lambda: not waiting(agent, *sound), "the spools to empty")
            yield SimpleNamespace(to=to, agent=agent, log=log + agent.log, spooled=spooled)


def once_each(server):
    """A push that a stop has interrupted is repeated, under the same id."""
    return sum({pushed.id: pushed.stacks for pushed in server.profiles}.values(), Counter())


def test_pyroscope_gets_the_profile_with_its_lines_over_one_connection(run):
    plain = run.to.plain
    expect_shares(Folded.parse("".join(f"{';'.join(s)} {ns}\n" for s, ns in once_each(plain).items())), 600)
    assert {(p.profile_type, p.labels["service_name"]) for p in plain.profiles} == {(CPU_TYPE, "shares")}
    assert any(name == "crunch" and line for pushed in plain.profiles for name, line in pushed.lines)
    assert plain.requests[0].client_port == plain.requests[1].client_port


@pytest.mark.parametrize("name", ["otlp", "late", "guarded", "elsewhere", "proxy", "mutual", "unverified"])
def test_every_endpoint_gets_exactly_the_same(run, name):
    assert once_each(getattr(run.to, name)) == once_each(run.to.plain)


def test_credentials_are_sent_and_never_shown(run):
    basic = "Basic " + base64.b64encode(f"u:{PASSWORD}".encode()).decode()
    assert run.to.otlp.requests[0].headers["Authorization"] == basic
    assert run.to.late.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert "HTTP status 401; check the URL and the credentials" in run.log and run.spooled
    shown = run.log + run.agent.request("/metrics")[1] + run.spooled.decode("latin-1")
    assert not [secret for secret in (TOKEN, PASSWORD, API_KEY) if secret in shown]


def test_a_redirect_to_another_server_goes_without_secrets(run):
    assert {request.path.split("/")[1] for request in run.to.moved.requests} == {"old", "new"}
    for server, expected in ((run.to.moved, (f"Bearer {TOKEN}", API_KEY)), (run.to.elsewhere, (None, None))):
        assert {(r.headers["Authorization"], r.headers["X-Api-Key"]) for r in server.requests} == {expected}


def test_only_a_configured_proxy_is_used(run):
    assert run.to.proxy.requests[0].path == run.to.down.url + CONNECT_ROUTE
    assert not run.to.unwanted_proxy.requests


def test_the_client_shows_its_certificate(run):
    request = run.to.mutual.requests[0]
    assert request.certificate["subject"] == ((("commonName", "client"),),)
    assert request.headers["Host"] == run.to.mutual.url.removeprefix("https://")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("unknown_authority", "certificate"),
        ("other_authority", "certificate"),
        ("other_name", "name"),
        ("old_version", "version"),
    ],
)
def test_a_server_that_is_not_trusted_gets_nothing_and_the_profiles_wait(run, name, cause):
    assert not run.to.untrusted.requests
    assert cause in run.log.split(f"({name}): ")[1].splitlines()[0]
    waiting = run.agent.metric("dwell_agent_spool_profiles", endpoint=name)
    assert waiting == len({pushed.id for pushed in run.to.plain.profiles})


def test_dwells_server_gets_the_same_by_both_protocols_with_the_count_of_waits(dwell, build):
    with serving(dwell) as first, serving(dwell, "--data", "other") as second, namespace(dwell.folder) as entry:
        otlp = endpoint("otlp", second.url, 'protocol = "otlp"')
        (dwell.folder / "config").write_text(configuration(first.url, "pauses", "off_cpu_threshold = 1", otlp))
        with started_agent(dwell.under(*entry), "config") as agent:
            subprocess.run([*map(str, entry), build("pauses.c"), "20", "long_naps"], check=True)
            assert agent.stop() == 0
        found = []
        for server in (first, second):
            waits = server.folded('{service_name="pauses"}', "--metric", "wait")
            count = dwell.json("report", "found.dwell", "--focus", "wait:sleep")["samples"]
            found.append((waits.weights, count))
    assert found[0] == found[1] and found[0][1] == 20
