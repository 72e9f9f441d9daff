"""Many calls over 20 servers that are killed at random: python -m tests.benchmarks.soak [--calls N]"""

import argparse
import asyncio
import gc
import json
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import mcphost
from tests.benchmarks.bench import config, enter_scratch_home, stub

SERVERS = 20
ROUNDS = 5  # memory and descriptors are counted after each


async def soak(calls):
    rng, me, outcomes, kills = random.Random(0), psutil.Process(), {}, 0
    config("soak", {f"s{n}": stub(ledger="ledger.jsonl") for n in range(SERVERS)})

    async def work(host, numbers):
        nonlocal kills
        for number in numbers:
            if rng.random() < 0.03:
                with suppress(psutil.Error, IndexError):
                    rng.choice([child for child in me.children() if "stub.py" in " ".join(child.cmdline())]).kill()
                    kills += 1
            call = await host.call(f"s{rng.randrange(SERVERS)}", "slow_write", {"path": str(number), "seconds": 0.02})
            outcomes[str(number)] = call.outcome

    async with asyncio.timeout(600), mcphost.open_host("soak.toml") as host:
        for round_number in range(ROUNDS):
            start = calls * round_number // ROUNDS
            end = calls * (round_number + 1) // ROUNDS
            numbers = iter(range(start, end))
            await asyncio.gather(*(work(host, numbers) for _ in range(16)))
            for n in range(SERVERS):  # count with every server up
                await host.call(f"s{n}", "pid")
            gc.collect()
            print(f"{end:6,} calls: {me.memory_info().rss / 2**20:.0f} MB, {me.num_fds()} descriptors")
    entries = map(json.loads, Path("ledger.jsonl").read_text().splitlines())
    ran = Counter(entry["arguments"]["path"] for entry in entries if entry.get("tool") == "slow_write")
    print(f"{kills} kills, {dict(Counter(outcomes.values()))}")
    assert max(ran.values()) == 1, "a call ran twice"
    assert all(outcome == "unknown" or (outcome == "ok") == (path in ran) for path, outcome in outcomes.items())
    assert not me.children(recursive=True), "a process is left"
    print("No call ran twice, and no process is left.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.soak")
    parser.add_argument("--calls", type=int, default=10_000)
    options = parser.parse_args()
    with enter_scratch_home():
        asyncio.run(soak(options.calls))
