"""Every benchmark that needs no model or data from elsewhere: python -m tests.benchmarks [PART ...]"""

import subprocess
import sys

PARTS = {
    "desk": [],
    "peers": [],
    "sizes": ["--rows", "10000"],
    "scripts": [],
    "sandbox": [],
    "keys": [],
    "soak": [],
}

for part in sys.argv[1:] or PARTS:
    if part not in PARTS:
        sys.exit(f"There is no part '{part}'. Choose from: {', '.join(PARTS)}.")
    print(f"\n## {part}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{part}", *PARTS[part]], check=True)
