"""A server whose one tool evaluates Python, to show what it can and cannot do. Any exception is the tool's error."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

NAMES = {"os": os, "signal": signal, "socket": socket, "subprocess": subprocess, "time": time, "Path": Path}
TOOL = {"name": "run", "inputSchema": {"type": "object", "properties": {"code": {"type": "string"}}}}


def fetch(url):
    from urllib.request import urlopen

    return urlopen(url, timeout=10).read().decode()


def run(code):
    try:
        value = eval(code, NAMES | {"fetch": fetch})
    except Exception as error:  # noqa: BLE001
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(value, default=str)}]}


def answer(method, params):
    if method == "initialize":
        info = {"name": "probe", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        return {"result": run(params["arguments"]["code"])}
    return {"error": {"code": -32601, "message": "Method not found"}}


def save_slowly(*_):
    time.sleep(0.3)
    Path(os.environ["SAVE_TO"]).write_text("saved")
    sys.exit(0)


if "SAVE_TO" in os.environ:
    signal.signal(signal.SIGTERM, save_slowly)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], request.get("params"))
        print(json.dumps(reply), flush=True)
if "SAVE_TO" in os.environ:
    time.sleep(60)
