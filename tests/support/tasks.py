"""The server that runs its tools as tasks."""

import json
import sys

from tests.conftest import SERVERS


def task_server(app, entry=None, **options):
    arguments = ["-S", str(SERVERS / "tasks.py"), str(app.ledger_file), json.dumps(options)]
    return {"command": sys.executable, "args": arguments, "cwd": str(app.folder)} | (entry or {})
