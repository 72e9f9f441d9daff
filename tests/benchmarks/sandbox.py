"""What a sandbox adds to the start of a server: python -m tests.benchmarks.sandbox

Each run is a fresh process that has loaded the SDK, so the sandbox's own imports count. It is timed from the start of
the server until its tools are listed.
"""

import asyncio
import importlib
import statistics
import subprocess
import sys
import time
from pathlib import Path

import mcphost
from tests.benchmarks.bench import config, enter_scratch_home, stub
from tests.support.tools import ROOT

RUNS = 9


async def time_one_start(file):
    for module in ("mcphost.servers.direct", "mcphost.calls.host"):
        importlib.import_module(module)
    async with mcphost.open_host(config=file) as host:
        began = time.perf_counter()
        await host.servers.start()
        print(time.perf_counter() - began)
        assert host.servers.status_of("s").state == "ready"


def main():
    with enter_scratch_home():
        kinds = {"none": False, "true": True, "hosts": {"network": ["example.com"]}}
        for name, sandbox in kinds.items():
            config(name, {"s": stub() | {"sandbox": sandbox}})
        times = {name: [] for name in kinds}
        for _ in range(RUNS):
            for name in kinds:
                command = [sys.executable, "-m", "tests.benchmarks.sandbox", Path(f"{name}.toml").absolute()]
                times[name].append(1000 * float(subprocess.check_output(command, cwd=ROOT)))
    plain = statistics.median(times["none"])
    for name, runs in times.items():
        median = statistics.median(runs)
        print(f"{name:6} median {median:4.0f} ms ({median - plain:+.0f}), fastest {min(runs):4.0f} ms")


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(time_one_start(sys.argv[1]))
    else:
        main()
