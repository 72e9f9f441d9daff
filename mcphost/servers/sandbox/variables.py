"""The variables inside a sandbox."""

import os
from fnmatch import fnmatchcase

from mcphost.config.launch import Launch
from mcphost.config.settings import Confinement
from mcphost.servers.sandbox import places
from mcphost.servers.sandbox.view import OWN_FOLDER

HOME = f"{OWN_FOLDER}/home"
_PLAIN = ("PATH", "LOGNAME", "USER", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


def is_about_proxies(name: str) -> bool:
    return name.upper() in _PROXIES


def basic(launch: Launch, *, network: bool) -> dict[str, str]:
    """Nothing of the user's desktop or folders, and their proxy, with its password, only where it can be used."""
    env = {"HOME": HOME, "TMPDIR": "/tmp", "PATH": os.defpath}
    for name, value in launch.inherited.items():
        is_harmless = name in _PLAIN or name in _CERTIFICATES or name.startswith("LC_")
        if is_harmless or (network and is_about_proxies(name)):
            env[name] = value
    if "PATH" in launch.settings.env:
        env["PATH"] = launch.settings.env["PATH"]
    return env


def for_server(launch: Launch, *, network: bool) -> dict[str, str]:
    passed = {}
    for name, value in launch.inherited.items():
        if any(fnmatchcase(name, glob) for glob in launch.settings.pass_env):
            passed[name] = value
    return passed | basic(launch, network=network) | launch.settings.env


def certificate_paths(env: dict[str, str], sandbox: Confinement) -> list[str]:
    """Not by way of a link that the server may have made, since that could lead to any of the user's files."""
    paths = [env[name] for name in _CERTIFICATES if os.path.isabs(env.get(name, ""))]
    return [path for path in paths if not places.may_be_redirected(path, sandbox)]
