"""A server that runs its tools as tasks. They are kept in files of its working folder, and so outlive it.

Its arguments are the ledger, and a JSON object of options. A `job` works until there is a file named `finish`.
"""

import json
import os
import sys
import time
from pathlib import Path

LEDGER = Path(sys.argv[1])
OPTIONS = json.loads(sys.argv[2])
LEGACY = OPTIONS.get("legacy")
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
PAGE = {"method": "elicitation/create", "params": {"mode": "url", "message": "Pay", "url": "http://127.0.0.1:1/pay"}}
declared = {}


class RefusalError(Exception):
    pass


def note(**entry):
    with LEDGER.open("a") as file:
        print(json.dumps(entry), file=file)


def text(value):
    return {"resultType": "complete", "content": [{"type": "text", "text": json.dumps(value)}]}


def load(task_id):
    if not Path(task_id).exists():
        raise RefusalError({"code": -32602, "message": "Task not found"})
    return json.loads(Path(task_id).read_text())


def change(task_id, **fields):
    Path(task_id).write_text(json.dumps(load(task_id) | fields))


def create(params):
    task_id = f"task-{os.urandom(8).hex()}"
    Path(task_id).write_text(json.dumps(params["arguments"]))
    if LEGACY and "task" not in params:
        raise RefusalError({"code": -32601, "message": "This tool needs a task"})
    if LEGACY:
        return {"task": {"taskId": task_id, "status": "working"}}
    if "io.modelcontextprotocol/tasks" not in declared.get("extensions", {}):
        raise RefusalError({"code": -32021, "message": "This tool needs tasks"})
    return {"resultType": "task", "taskId": task_id, "status": "working"}


def state(task_id):
    task = load(task_id)
    note(polled=task_id)
    if task.get("crash"):
        change(task_id, crash=False)
        os._exit(1)
    if task.get("forget"):
        Path(task_id).unlink()
    if task.get("cancelled") and not OPTIONS.get("ignores_cancel"):
        return {"status": "cancelled"}
    if task.get("questions") and task.get("asked", 0) < 3:  # as a server whose store is slow to show the answers
        change(task_id, asked=task.get("asked", 0) + 1)
        return {"status": "input_required", "inputRequests": task["questions"]}
    if "end" in task:
        return task["end"]
    if not Path("finish").exists():
        return {"status": "working", "statusMessage": "Rendering", "pollIntervalMs": 100}
    if LEGACY:
        return {"status": "completed"}
    return {"status": "completed", "result": text(task.get("answers", "rendered"))}


def pay(params):
    """After the person has agreed to open the page, it takes some more rounds until they have paid."""
    rounds = int(params.get("requestState", 0))
    if rounds > params["arguments"]["rounds"]:
        return text("paid")
    again = {"resultType": "input_required", "requestState": str(rounds + 1)}
    if rounds == 0 or params["arguments"].get("asks_again"):
        again["inputRequests"] = {"page": PAGE}
    return again


def call(params):
    if "requestState" not in params:
        note(tool=params["name"], arguments=params["arguments"])
    if params["name"] == "declared":
        return text(sorted(declared.keys() & {"elicitation", "sampling"}))
    if params["name"] == "refuse":
        raise RefusalError(params["arguments"])
    if params["name"] == "pay":
        return pay(params)
    return create(params)


def answer(method, params):
    global declared
    declared = params.get("_meta", {}).get(CAPABILITIES, declared)
    if method == "server/discover" and not LEGACY:
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "initialize" and LEGACY:
        declared = params["capabilities"]
        capabilities = {"tools": {}, "tasks": {"cancel": {}, "requests": {"tools": {"call": {}}}}}
        about = {"name": "tasks", "version": "1"}
        return {"protocolVersion": "2025-11-25", "serverInfo": about, "capabilities": capabilities}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("job", "declared", "refuse", "pay")]
        if LEGACY:
            tools[0]["execution"] = {"taskSupport": "required"}
        return {"tools": tools}
    if method == "tools/call":
        return call(params)
    if method == "tasks/get":
        return {"resultType": "complete", "taskId": params["taskId"]} | state(params["taskId"])
    if method == "tasks/result" and LEGACY:
        return text("rendered")
    if method == "tasks/update":
        change(params["taskId"], answers=params["inputResponses"])
        return {"resultType": "complete"}
    if method == "tasks/cancel":
        note(cancelled=params["taskId"])
        change(params["taskId"], cancelled=True)
        return {"resultType": "complete"}
    raise RefusalError({"code": -32601, "message": "No such method"})


time.sleep(OPTIONS.get("delay", 0))
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    try:
        reply = {"result": answer(request["method"], request.get("params") or {})}
    except RefusalError as refusal:
        reply = {"error": refusal.args[0]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
