"""The first program in a sandbox that has a list of hosts. It opens the proxy's port, and hands that to mcphost.

Its text is run with `python -c`. The arguments are the descriptor of a socket, the port, and the command to become.
It imports only modules that are written in C, since `socket` and `signal` would double its time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys


def hand_out_listener(descriptor: int, port: int) -> None:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(128)
    way_out = _socket.socket(fileno=descriptor)
    rights = listener.fileno().to_bytes(4, sys.byteorder)
    way_out.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    way_out.close()
    listener.close()


def become(command: list[str]) -> None:
    """With the signals and variables as they were before Python changed them."""
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    env = {}
    with open("/proc/self/environ", "rb") as file:
        for entry in file.read().split(b"\0")[:-1]:
            name, _, value = entry.partition(b"=")
            env[name] = value
    try:
        posix.execve(command[0], command, env)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")


if __name__ == "__main__":
    hand_out_listener(int(sys.argv[1]), int(sys.argv[2]))
    become(sys.argv[3:])
