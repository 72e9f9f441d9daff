"""The hosts that a sandboxed server may reach: `HOST`, `*.HOST`, and either with `:PORT`."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from msgspec import Struct

Address = IPv4Address | IPv6Address

_PATTERN = re.compile(r"(?P<wildcard>\*\.)?(?P<host>\[[^\]]+\]|[^:\[\]]+)(?::(?P<port>\d{1,5}))?", re.ASCII)
_NAME = re.compile(r"(?:[a-z\d_-]{1,63}\.)*[a-z_][a-z\d_-]{0,62}")  # a last part that is a number makes an address
_LONGEST_NAME = 253
_HIGHEST_PORT = 65535
_USUAL_PORTS = (80, 443)
_NAT64 = ip_network("64:ff9b::/96")


class Target(Struct, frozen=True):
    """A name in lower-case ASCII or an address in its usual form, and a port. None is any port."""

    host: str
    port: int | None
    is_wildcard: bool = False

    @classmethod
    def parse(cls, written: str) -> "Target":
        """Raises ValueError, which says what is wrong in words that suit both a file and a command line."""
        if "/" in written:
            raise ValueError(f"'{written}' is more than a host. Write only the name, like api.example.com")
        if _as_address(written):
            return cls(str(_as_address(written)), None)
        match = _PATTERN.fullmatch(written)
        if not match or "*" in match["host"]:
            raise ValueError(f"'{written}' is not a host. Write HOST, *.HOST or HOST:PORT")
        port = None
        if match["port"]:
            port = int(match["port"])
        if port is not None and not 0 < port <= _HIGHEST_PORT:
            raise ValueError(f"'{written}' has no valid port. Ports go from 1 to {_HIGHEST_PORT}")
        address = _as_address(match["host"].strip("[]"))
        if address and not match["wildcard"]:
            return cls(str(address), port)
        return cls(_as_name(match["host"]), port, is_wildcard=bool(match["wildcard"]))

    def covers(self, other: "Target") -> bool:
        if self.port not in (None, other.port):
            return False
        if not self.is_wildcard:
            return self.host == other.host and not other.is_wildcard
        return other.host.endswith(f".{self.host}") or (other.is_wildcard and other.host == self.host)

    @property
    def authority(self) -> str:
        """As in a URL."""
        host = self.host
        if ":" in host:
            host = f"[{host}]"
        if self.port is None:
            return host
        return f"{host}:{self.port}"

    @property
    def as_entry(self) -> str:
        """What to add to `network` in order to allow it."""
        if self.port in _USUAL_PORTS and not _is_this_machine(self.host):
            return Target(self.host, None).authority
        return self.authority


class Hosts:
    def __init__(self, patterns: Iterable[str]) -> None:
        """Raises ValueError."""
        self._entries = [Target.parse(pattern.strip()) for pattern in patterns]

    def lists(self, target: Target) -> bool:
        return any(entry.covers(target) for entry in self._entries)

    def covers(self, other: "Hosts") -> bool:
        """Whether the others lead nowhere that these do not."""
        return all(map(self._leads_as_far_as, other._entries))

    def _leads_as_far_as(self, entry: Target) -> bool:
        if entry.is_wildcard:
            return self.lists(entry)
        return self._names(entry)  # unlike a wildcard, it may lead to a private address

    def missing_for(self, target: Target, address: Address) -> Target | None:
        """What would have to be listed as well, for a listed `target` to lead to this address."""
        address = _unwrapped(address)
        itself = Target(str(address), target.port)
        if self._names(itself) or (address.is_global and not address.is_multicast):
            return None
        if address.is_loopback and _is_this_machine(target.host) and self._names(target):
            return None
        # Whoever owns a name can point it at this machine, or at a cloud's service for credentials.
        if address.is_loopback or address.is_link_local or address.is_unspecified:
            return itself
        if self._names(target):
            return None
        return target

    def _names(self, target: Target) -> bool:
        return any(entry.covers(target) for entry in self._entries if not entry.is_wildcard)


def _as_address(text: str) -> Address | None:
    try:
        return ip_address(text)
    except ValueError:
        return None


def _as_name(written: str) -> str:
    try:
        name = written.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        name = ""
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise ValueError(f"'{written}' is not a host name or an IP address. Check its spelling")
    return name


def _is_this_machine(host: str) -> bool:
    address = _as_address(host)
    if address:
        return address.is_loopback
    return host == "localhost" or host.endswith(".localhost")


def _unwrapped(address: Address) -> Address:
    """Some IPv6 addresses only carry an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
