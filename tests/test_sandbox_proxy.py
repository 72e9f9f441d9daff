"""The proxy that lets a sandboxed server reach its hosts. Every name is made up, and leads to loopback at most."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, closing
from ipaddress import ip_address

import httpx2
import pytest
import trustme

from mcphost.config.hosts import Hosts, Target
from mcphost.servers.sandbox.proxy import Proxy
from tests.support.web import Web

pytestmark = pytest.mark.anyio


class Site(Web):
    def handle(self, request):
        request.reply(f"{request.command} {request.path} {len(request.body)}")


@pytest.fixture
def looked_up(app, monkeypatch):
    """The names that were looked up. Only those that start with `here` are known."""
    names = []
    real = socket.getaddrinfo

    def look_up(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            names.append(host)
            if not host.startswith(("here", "localhost")):
                raise socket.gaierror
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


@asynccontextmanager
async def proxied(*hosts, verify=True):
    """Yields a client that goes through the proxy. It has the proxy's `port`, and what was `refused`."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    refused = []
    with closing(Proxy(Hosts(hosts), refused.append)) as proxy:
        await proxy.start(listener)
        async with httpx2.AsyncClient(proxy=f"http://127.0.0.1:{port}", verify=verify, trust_env=False) as client:
            client.port, client.refused = port, refused
            yield client
    await asyncio.sleep(0.05)  # for its connections to close


@pytest.mark.parametrize(
    ("listed", "wanted", "address", "missing"),
    [
        ("API.Example.test.", "api.example.test:443", "8.8.8.8", None),
        ("*.example.test", "a.b.example.test:443", "2606:4700::1", None),
        ("bücher.test:8443", "xn--bcher-kva.test:8443", "8.8.8.8", None),
        ("db.corp.test", "db.corp.test:5432", "10.0.0.5", None),
        ("localhost:8000", "localhost:8000", "::1", None),
        ("::1", "[::1]:80", "::1", None),
        ("*.corp.test", "db.corp.test:443", "10.0.0.5", "db.corp.test"),
        ("*.corp.test", "db.corp.test:443", "100.64.0.1", "db.corp.test"),
        ("*.corp.test", "db.corp.test:443", "64:ff9b::10.0.0.5", "db.corp.test"),
        ("*.example.test", "a.example.test:80", "::ffff:127.0.0.1", "127.0.0.1:80"),
        ("*.localhost", "a.localhost:80", "127.0.0.1", "127.0.0.1:80"),
        ("example.test", "example.test:22", "127.0.0.1", "127.0.0.1:22"),
        ("example.test", "example.test:22", "0.0.0.0", "0.0.0.0:22"),
        ("example.test", "example.test:80", "169.254.1.1", "169.254.1.1"),
    ],
)
def test_a_listed_name_leads_to_a_private_address_only_if_that_is_meant(listed, wanted, address, missing):
    hosts, target = Hosts([listed]), Target.parse(wanted)
    assert hosts.lists(target)
    found = hosts.missing_for(target, ip_address(address))
    assert (found and found.as_entry) == missing


def test_a_pattern_covers_no_more_than_it_says():
    hosts = Hosts(["*.example.test", "one.test:443"])
    outside = [
        "example.test:443",
        "badexample.test:443",
        "a.example.test.evil.test:443",
        "one.test:80",
        "a.one.test:443",
    ]
    assert [wanted for wanted in outside if hosts.lists(Target.parse(wanted))] == []
    assert hosts.covers(Hosts(["*.a.example.test", "*.example.test:1", "one.test:443"]))
    assert not hosts.covers(Hosts(["one.test"]))
    assert not hosts.covers(Hosts(["a.example.test"]))


@pytest.mark.parametrize("pattern", ["*", "a*.test", "*.1", "127.1", "https://a.test", "a.test:0", "a b", "", "a..b"])
def test_what_is_no_host_is_refused(pattern):
    with pytest.raises(ValueError, match="'"):
        Hosts([pattern])


async def test_http_and_https_reach_a_listed_host_and_nothing_else(app, looked_up):
    authority = trustme.CA()
    tls, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.configure_trust(trusting)
    plain, secure, other = app.serve(Site()), app.serve(Site(tls)), app.serve(Site())
    listed = [f"127.0.0.1:{plain.port}", f"localhost:{secure.port}", "*.wild.test"]
    async with proxied(*listed, verify=trusting) as client:
        assert (await client.post(f"{plain.url}/a?b=1", content=b"x" * 300_000)).text == "POST /a?b=1 300000"
        assert (await client.post(f"https://localhost:{secure.port}/", content=b"x" * 300_000)).text == "POST / 300000"
        assert (await client.get("http://nowhere.wild.test/")).status_code == 502
        assert (await client.get(other.url)).status_code == 403
        assert (await client.get(f"http://here.wild.test:{other.port}/")).status_code == 403
        with pytest.raises(httpx2.ProxyError, match="403"):
            await client.get("https://secret.unlisted.test/")
    assert client.refused == [f"127.0.0.1:{other.port}", f"127.0.0.1:{other.port}", "secret.unlisted.test"]
    assert other.seen == []
    assert "secret.unlisted.test" not in looked_up


async def test_the_users_proxy_gets_its_login_and_only_one_request_a_connection(app, looked_up, monkeypatch):
    own = app.serve(Site())
    monkeypatch.setenv("HTTP_PROXY", own.url.replace("//", "//me:p%40ss@"))
    async with proxied("*.far.test") as client:
        reader, writer = await asyncio.open_connection("127.0.0.1", client.port)
        with closing(writer):
            writer.write(b"GET http://a.far.test/1 HTTP/1.1\r\nHost: unlisted.test\r\n\r\n")
            writer.write(b"GET http://unlisted.test/2 HTTP/1.1\r\nHost: unlisted.test\r\n\r\n")
            assert (await reader.read()).endswith(b"GET http://a.far.test/1 0")
    ((_, _, headers),) = own.seen
    assert headers["host"] == "a.far.test"
    assert headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("scheme", "talk"),
    [
        ("http://", [(b"CONNECT a.far.test:443 HTTP/1.1\r\nHost: a.far.test:443\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n")]),
        (
            "socks5://me:pw@",
            [
                (b"\5\1\2", b"\5\2"),
                (b"\1\2me\2pw", b"\1\0"),
                (b"\5\1\0\3\12a.far.test\1\xbb", b"\5\0\0\1" + bytes(6)),
            ],
        ),
    ],
)
async def test_a_tunnel_goes_through_the_users_proxy(looked_up, monkeypatch, scheme, talk):
    heard = []

    async def own_proxy(reader, writer):
        with closing(writer):
            for expected, reply in [*talk, (b"ping", b"pong")]:
                heard.append(await reader.readexactly(len(expected)))
                writer.write(reply)

    async with await asyncio.start_server(own_proxy, "127.0.0.1") as server, proxied("*.far.test") as client:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}127.0.0.1:{server.sockets[0].getsockname()[1]}")
        reader, writer = await asyncio.open_connection("127.0.0.1", client.port)
        with closing(writer):
            writer.write(b"CONNECT a.far.test:443 HTTP/1.1\r\nHost: a.far.test\r\n\r\nping")
            assert await reader.read() == b"HTTP/1.1 200 OK\r\n\r\npong"
    assert heard == [*(expected for expected, _ in talk), b"ping"]
