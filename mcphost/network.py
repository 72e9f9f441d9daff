"""One HTTP set-up for models, servers, logins and the registry."""

import ipaddress
import os
import ssl
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from mcphost.errors import UnavailableError
from mcphost.secrets import remember_in

_CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def route(url: str) -> dict[str, Any]:
    """The arguments with which an `httpx` or `httpx2` client or transport should reach `url`."""
    # Loading certificates takes 20 ms, which plain HTTP on this machine need not spend.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http:") and is_loopback(url) else _trusted()
    return {"proxy": _proxy(url), "verify": tls, "trust_env": False}


def explain(error: BaseException) -> str:
    """The root of a network error, with the fix where there is a usual one."""
    while (cause := error.__cause__ or error.__context__) and not isinstance(error, OSError):
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); for a private CA, set SSL_CERT_FILE"
    if isinstance(error, TimeoutError):
        return "it timed out"
    return str(error).replace("All connection attempts failed", "nothing accepted the connection") or "it timed out"


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxies = getproxies()
    if not (proxy := proxies.get(parts.scheme) or proxies.get("all")):
        return None
    scheme, _, address = proxy.rpartition("://")
    scheme = {"": "http", "socks": "socks5"}.get(scheme, scheme)  # GNOME writes socks://
    remember_in("", f"{scheme}://{address}")
    if scheme not in ("http", "https", "socks5", "socks5h"):
        raise UnavailableError(f"A proxy variable names a {scheme}:// proxy. Use http://, https:// or socks5://.")
    return f"{scheme}://{address}"


@cache
def _trusted() -> ssl.SSLContext:
    """The system's authorities and those that the usual variables name. OpenSSL alone would swap one for the other."""
    import certifi

    system = ssl.get_default_verify_paths()
    files = {os.path.realpath(path): name for name in _CA_FILES if (path := os.environ.get(name))}
    files[os.path.realpath(system.openssl_cafile if os.path.isfile(system.openssl_cafile) else certifi.where())] = ""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for folder in filter(os.path.isdir, {system.openssl_capath, os.environ.get("SSL_CERT_DIR", "")}):
        context.load_verify_locations(capath=folder)
    for path, name in files.items():
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise UnavailableError(f"Cannot read certificates from {path}: {error}. Check {name}.") from error
    return context
