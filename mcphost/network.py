"""One HTTP set-up for models, servers, logins and the registry."""

import ipaddress
import os
import ssl
import sys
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
    if url.startswith("http:") and is_loopback(url):
        # Loading certificates takes 20 ms, which plain HTTP on this machine need not spend.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        tls = trusting_context()
    return {"proxy": proxy_for(url), "verify": tls, "trust_env": False}


def explain(error: BaseException) -> str:
    """The root of a network error, with the fix where there is a usual one."""
    cause = _root_cause(error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message}); for a private CA, set SSL_CERT_FILE"
    if isinstance(cause, TimeoutError) or not str(cause):
        return "it timed out"
    return str(cause).replace("All connection attempts failed", "nothing accepted the connection")


def _root_cause(error: BaseException) -> BaseException:
    while not isinstance(error, OSError):
        cause = error.__cause__ or error.__context__
        if not cause:
            break
        error = cause
    return error


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy:
        return None
    scheme, _, address = proxy.rpartition("://")
    scheme = {"": "http", "socks": "socks5"}.get(scheme, scheme)  # GNOME writes socks://
    remember_in("", f"{scheme}://{address}")
    if scheme not in ("http", "https", "socks5", "socks5h"):
        raise UnavailableError(f"A proxy variable names a {scheme}:// proxy. Use http://, https:// or socks5://.")
    return f"{scheme}://{address}"


@cache
def trusting_context() -> ssl.SSLContext:
    """Only macOS needs `truststore`. On Linux it trusts nothing more, and reloads every authority for each connection.

    The variables stay with OpenSSL, because `truststore` shows macOS neither a folder of certificates nor a server's
    own self-signed one.
    """
    names_authorities = any(os.environ.get(variable) for variable in (*_CA_FILES, "SSL_CERT_DIR"))
    if sys.platform == "darwin" and not names_authorities:
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return _openssl_context()


def _openssl_context() -> ssl.SSLContext:
    """The system's authorities and those that the usual variables name. OpenSSL alone would swap one for the other."""
    system = ssl.get_default_verify_paths()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for folder in {system.openssl_capath, os.environ.get("SSL_CERT_DIR", "")}:
        if os.path.isdir(folder):
            context.load_verify_locations(capath=folder)
    for path, variable in _certificate_files(system.openssl_cafile).items():
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise UnavailableError(f"Cannot read certificates from {path}: {error}. Check {variable}.") from error
    return context


def _certificate_files(system_file: str) -> dict[str, str]:
    """Each file once, with the variable that names it."""
    import certifi

    files = {}
    for variable in _CA_FILES:
        path = os.environ.get(variable)
        if path:
            files[os.path.realpath(path)] = variable
    if not os.path.isfile(system_file):
        system_file = certifi.where()
    files[os.path.realpath(system_file)] = ""
    return files
