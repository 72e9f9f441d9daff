"""How long a key takes to show in the chat, while a long answer streams. Run: python -m tests.benchmarks.keys"""

import os
import re
import statistics
import time

from tests.benchmarks.bench import Model, config, enter_scratch_home, stub
from tests.support.model import Events, delta
from tests.support.terminal import Terminal

SECTION = (
    "## A heading\n\n" + "Prose with **bold** and `code` in it, long enough to wrap. " * 8 + "\n\n"
    "```python\ndef twice(x):\n    return 2 * x\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n- one\n- two\n\n"
)
KEYS = [chr(code) for code in range(0x410, 0x450)]  # Cyrillic letters, which the answer lacks


def answer(words_a_second):
    events = []
    for number, word in enumerate(re.findall(r"\S+\s*", SECTION * 400)):
        events.append(delta(content=word))
        if number % 10 == 0:
            events.append(10 / words_a_second)
    return Events([*events, delta("stop")])


def echo_seconds(terminal, key):
    """By the raw output, since to emulate a screen would take longer than the echo."""
    began = time.perf_counter()
    terminal.keys(key)
    output = b""
    while key.encode() not in output:
        output += terminal.child.read_nonblocking(65536, 10)
    return time.perf_counter() - began


def drain(terminal, seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        terminal.child.read_nonblocking(65536, 10)


def main():
    print("| Words a second | Median | Slowest |\n|---|---|---|")
    for rate in (100, 1000):
        command = config("keys", {"s": stub()}, Model(answer(rate)))
        terminal = Terminal(command, dict(os.environ), ".")
        terminal.see("15 tools")
        terminal.say("go")
        terminal.see("A heading")
        times = []
        for key in KEYS:
            times.append(echo_seconds(terminal, key))
            drain(terminal, 0.07)
        terminal.close()
        print(f"| {rate:,} | {statistics.median(times) * 1000:.0f} ms | {max(times) * 1000:.0f} ms |")


if __name__ == "__main__":
    with enter_scratch_home():
        main()
