"""Running a script in Monty, a Python interpreter in a process of its own, which reaches only what it is lent."""

import math
import textwrap
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct
from pydantic_monty import (
    AsyncMonty,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
)

from mcphost.agent.scripts.pulse import Pulse
from mcphost.platform.orphans import killed_if_we_die
from mcphost.text import count, shorten, unfenced

MAX_SECONDS = 60  # of computing. Waiting for a tool or a person does not count
MAX_SLEEP_SECONDS = 600
MAX_MEGABYTES = 1024
_MAX_ROUND_TRIPS = 10**6  # far more than the most calls need

DIED = "The script ended early: its interpreter was killed or crashed, perhaps for lack of memory."

_LIMITS: ResourceLimits = {
    "max_feed_duration_secs": MAX_SECONDS,
    "max_total_sleep_secs": MAX_SLEEP_SECONDS,
    "max_memory": MAX_MEGABYTES * 2**20,
    "max_suspensions": _MAX_ROUND_TRIPS,
}
_PLAINER_WORDS = {
    "TimeoutError: feed time limit": f"The script computed for longer than its limit of {MAX_SECONDS} s.",
    "TimeoutError: sleep limit": f"The script slept for longer than its limit of {MAX_SLEEP_SECONDS} s.",
    "MemoryError: memory limit": f"The script needed more than its limit of {MAX_MEGABYTES} MB of memory.",
}

# A script shares its globals with the prelude, and may take any name for itself, even that of a built-in.
_LITERALS = f"""
def _keeping_its_names(chr=chr, dict=dict, float=float, int=int, len=len, list=list, range=range, str=str):
{textwrap.indent(Path(__file__).with_name("literals.py").read_text(encoding="utf-8"), "    ")}
    return from_literal

_from_literal = _keeping_its_names()
"""

# Results go in as text, which Monty parses five times as fast as it takes in objects.
# As in Python, a call begins only once it is awaited.
_PRELUDE = """
import json as _json
_int, _str = int, str
_not_awaited = [0]

def _from_json(text):
    try:
        return _json.loads(text)
    except ValueError:
        return None

def _parsed(reply):
    text, structured = reply
    data = _from_json(structured or text)
    if data is None and text.lstrip().startswith(("[", "{")):
        data = _from_literal(text)
    return {"text": text, "data": data}

async def _awaited(name, arguments):
    _not_awaited[0] -= 1
    return _parsed(await _call(name, arguments))

def call(name, arguments=None):
    written = _json.dumps({} if arguments is None else arguments)
    _not_awaited[0] += 1
    return _awaited(_str(name), written)

def result(id):
    return _parsed(_result(_int(id)))
"""
_PRELUDE_FILE = "<python-input-0>"

Reply = tuple[str, str]
"""A result's text, and its structured content as JSON or else nothing."""


class Lent(Struct, frozen=True, kw_only=True):
    """All that a script can reach. An error that `call` or `result` raises is raised in the script."""

    call: Callable[[str, str], Awaitable[Reply]]  # takes a tool's name, and its arguments as JSON
    result: Callable[[int], Reply]
    print: Callable[[str], None]


async def interpret(code: str, lent: Lent, pulse: Pulse) -> str | None:
    """Returns what went wrong, if anything did. The last expression is printed."""
    code = unfenced(code)
    functions = {"_call": lent.call, "_result": lent.result}
    try:
        async with (
            AsyncMonty(max_processes=1) as pool,
            pool.checkout(limits=_LIMITS, os_policy={"sleep_system_max": math.inf}) as session,
        ):
            with (
                killed_if_we_die(session.worker_pid),  # in a loop, it would not notice that nobody is waiting
                pulse.watching(session.worker_pid),
            ):
                await session.feed_run(_LITERALS + _PRELUDE)
                value = await session.feed_run(
                    code, external_lookup=functions, print_callback=lambda _stream, text: lent.print(text)
                )
                not_awaited = await session.feed_run("_int(_not_awaited[0])")
    except (MontyRuntimeError, MontySyntaxError) as error:
        return _explain(error, code)
    except MontyCrashedError:
        return DIED
    except (MontyError, OSError) as error:
        return f"The script could not be run: {error}"
    if value is not None:
        lent.print(_as_printed(value))
    if not_awaited:
        return f"The script left out `await` for {count(not_awaited, 'call')}. A call runs only when it is awaited."
    return None


def _as_printed(value: object) -> str:
    try:
        return str(value)
    except (ValueError, RecursionError) as error:  # thousands of digits, or of lists inside each other
        return f"The last expression cannot be shown: {error}"


def _explain(error: MontyRuntimeError | MontySyntaxError, code: str) -> str:
    message = error.display("type-msg")
    for start, words in _PLAINER_WORDS.items():
        if message.startswith(start):
            message = words
    lines = code.split("\n")
    frames = error.traceback()
    numbers = [frame.line for frame in frames if frame.filename != _PRELUDE_FILE]
    if frames and not numbers:  # a call that was handed to another task has no frame of the script above it
        numbers = [number for number, line in enumerate(lines, 1) if "gather(" in line or "create_task(" in line]
    places = []
    for number in list(dict.fromkeys(numbers))[-5:]:
        source = "".join(lines[number - 1 : number])
        places.append(f"Line {number}: {shorten(source, 200)}")
    return "\n".join([*places, message])
