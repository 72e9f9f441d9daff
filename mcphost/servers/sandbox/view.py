"""The files that a sandbox shows. Each is at its real path, and the links that lead there are made again."""

import errno
import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from mcphost.config.sandbox import is_inside
from mcphost.errors import ConfigError
from mcphost.platform import placeholders
from mcphost.platform.bubblewrap import Mount
from mcphost.platform.lookout import is_placeholder

OWN_FOLDER = "/sandbox"
_MOST_LINKS = 40
_NOT_FOR_NAMING = ("/proc", "/dev", OWN_FOLDER)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/sys/devices/system/cpu")
# The rest of /etc holds passwords and keys, which a server that root starts could read.
_IN_ETC = (
    *("alternatives", "ld.so.cache", "passwd", "group", "nsswitch.conf", "localtime", "os-release", "mime.types"),
    *("fonts", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem"),
    *("pki/tls/openssl.cnf", "pki/ca-trust", "ca-certificates/extracted", "crypto-policies", "hosts"),
)
_IN_ETC_FOR_THE_NETWORK = ("resolv.conf", "gai.conf", "services", "protocols")
_SYSTEMS_SETTINGS = ("/usr/local/etc", "/usr/etc/npmrc")


class Route(NamedTuple):
    real: str
    links: dict[str, str]  # each link on the way, with its target


def route(path: str) -> Route:
    links = {}
    followed = 0
    reached = "/"
    left = path.split("/")[::-1]
    while left:
        entry = os.path.normpath(os.path.join(reached, left.pop()))
        if not os.path.islink(entry):
            reached = entry
            continue
        followed += 1
        if followed > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        target = os.readlink(entry)
        links[entry] = target
        left += target.split("/")[::-1]
        if target.startswith("/"):
            reached = "/"
    return Route(reached, links)


class View:
    """Call `name`, then `show`, then `hide` and `freeze`, and last `mounts`. They raise ConfigError and OSError."""

    def __init__(self) -> None:
        self.watched: list[str] = []  # guarded places, which are open once they are made or replaced from outside
        self.placeholders: dict[int, str] = {}
        self._mounts = {"/tmp": Mount("scratch", "/tmp")}
        self._links: dict[str, str] = {}
        self._named: list[str] = []
        self._extras: set[str] = set()

    def name(self, read: list[str], write: list[str]) -> None:
        """The paths that the user named. Where one is inside another, the inner one decides."""
        for path in read:
            self._name("read", path)
        for path in write:
            self._name("write", path)
        for path in [*read, *write]:
            if self.may_be_redirected(path):
                raise ConfigError(f"{path} is reached by a link that the server could change. Name where it leads")
        for real in self._named:
            if not self._is_writable(real) and self._is_writable(os.path.dirname(real)):
                self.watched.append(real)  # it would be writable once it is replaced

    def _name(self, kind: Literal["read", "write"], path: str) -> None:
        real, links = route(path)
        if real == "/" or any(is_inside(real, folder) for folder in _NOT_FOR_NAMING):
            raise ConfigError(f"a sandbox cannot show {path}. Name only the folders that the server needs")
        if not os.path.exists(real):
            raise ConfigError(f"{path}, in its sandbox's `{kind}`, does not exist. Create it, or correct the path")
        self._mounts[real] = Mount(kind, real, real)
        self._links |= links
        self._named.append(real)

    def may_be_redirected(self, path: str) -> bool:
        return any(map(self._is_writable, route(path).links))

    def show_system(self, *, network: bool) -> None:
        self.show(_SYSTEM)
        self.show(f"/etc/{name}" for name in _IN_ETC)
        if network:
            self.show(f"/etc/{name}" for name in _IN_ETC_FOR_THE_NETWORK)
        for path in _SYSTEMS_SETTINGS:
            if os.path.exists(path) and not os.path.islink(path) and path not in self._mounts:
                self._cover(path)

    def show(self, paths: Iterable[str]) -> None:
        """Read-only, those that exist and are not shown already."""
        for path in paths:
            if not os.path.exists(path):
                continue
            real, links = route(path)
            self._links |= links
            if not self._is_shown(real):
                self._mounts[real] = Mount("read", real, real)

    def show_extras(self, paths: Iterable[str]) -> None:
        """As `show`, for what a program can start without. A folder among these is left out if it is to be hidden."""
        shown_before = set(self._mounts)
        self.show(paths)
        self._extras.update(filter(os.path.isdir, self._mounts.keys() - shown_before))

    def add(self, mount: Mount) -> None:
        self._mounts[mount.path] = mount

    def hide(self, places: Iterable[str]) -> None:
        routes = {place: route(place) for place in places}
        for place in sorted(routes, key=lambda place: routes[place].real):  # a folder comes before what is in it
            self._hide(place, routes[place])

    def _hide(self, place: str, way: Route) -> None:
        for named in self._named:
            if is_inside(named, way.real):
                reason = "because it holds settings or data of mcphost's, or a `deny` rule names it"
                raise ConfigError(
                    f"its sandbox names {named}, but {place} must stay hidden, {reason}. Name another path"
                )
        self._require_fixed_links(way, "a hidden place")
        self._take_back_extras(way.real)
        if way.real in self._mounts or not self._is_shown(way.real):
            return
        spot = _first_gap(way.real)
        if self._is_writable(spot):
            self._hold(spot)
        self.watched.append(spot)
        if spot != way.real and os.path.isfile(spot):  # a file that is in the way must only stay there
            self._pin(spot)
        elif os.path.lexists(spot) and not self._is_anothers_placeholder(spot):
            self._cover(spot)

    def _take_back_extras(self, place: str) -> None:
        for extra in list(self._extras):
            if is_inside(extra, place):
                self._extras.remove(extra)
                del self._mounts[extra]

    def freeze(self, files: Iterable[str]) -> None:
        """Make read-only those that exist and that the server could write."""
        for file in files:
            way = route(file)
            self._require_fixed_links(way, "a file that the config depends on")
            if os.path.isfile(way.real) and self._is_writable(way.real):
                self._mounts[way.real] = Mount("read", way.real, way.real)
                self.watched.append(way.real)

    def _require_fixed_links(self, way: Route, what: str) -> None:
        for link in way.links:
            if self._is_writable(link):
                problem = f"it could replace the link {link}, which leads to {way.real}, {what}"
                raise ConfigError(f"{problem}. Name narrower folders in its sandbox's `write`")

    def _is_anothers_placeholder(self, spot: str) -> bool:
        return is_placeholder(spot) and spot not in self.placeholders.values()

    def _hold(self, spot: str) -> None:
        if os.path.lexists(spot) and not is_placeholder(spot):
            return
        try:
            self.placeholders[placeholders.hold(spot)] = spot
        except PermissionError:
            if os.stat(os.path.dirname(spot)).st_uid == os.getuid():  # the server could give itself the right
                raise

    def _cover(self, path: str) -> None:
        if os.path.isdir(path):
            self._mounts[path] = Mount("empty", path)
        else:
            self._mounts[path] = Mount("blocked", path)

    def keep_links(self, paths: Iterable[str]) -> None:
        """Let those paths work that lead to what is shown already. Nothing more is shown."""
        for path in paths:
            if not os.path.isabs(path) or not os.path.exists(path):
                continue
            real, links = route(path)
            if self._is_shown(real):
                self._links |= links

    def enter(self, folder: str) -> str:
        """The working folder's path inside. Unless it is shown, it is there but empty."""
        real, links = route(folder)
        self._links |= links
        if real != "/" and real not in self._mounts and not self._is_shown(real):
            self._mounts[real] = Mount("empty", real)
        return real

    def mounts(self) -> list[Mount]:
        if self._named:
            for path in [*self._mounts, *self.watched]:
                self._pin_parents(path)
        links = [Mount("link", path, target) for path, target in self._links.items() if not self._is_shown(path)]
        return [*self._mounts.values(), *links]

    def _pin_parents(self, path: str) -> None:
        """A folder above a mount could be renamed, and another put in its place, unless it is a mount too."""
        while path != "/":
            path = os.path.dirname(path)
            self._pin(path)

    def _pin(self, path: str) -> None:
        if path not in self._mounts and self._is_writable(path):
            self._mounts[path] = Mount("write", path, path)

    def is_mounted(self, path: str) -> bool:
        return path in self._mounts

    def _is_writable(self, path: str) -> bool:
        return self._kind_at(path) == "write"

    def _is_shown(self, path: str) -> bool:
        return self._kind_at(path) in ("read", "write")

    def _kind_at(self, path: str) -> str | None:
        while path != "/":
            if path in self._mounts:
                return self._mounts[path].kind
            path = os.path.dirname(path)
        return None


def _first_gap(path: str) -> str:
    """The path itself, or else the first name on the way to it that is not a folder of the user's."""
    gap = path
    while path != "/":
        path = os.path.dirname(path)
        if not os.path.isdir(path) or is_placeholder(path):
            gap = path
    return gap
