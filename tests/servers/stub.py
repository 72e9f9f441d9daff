"""A legacy MCP server on the standard library alone: it starts at once, and misbehaves to order.

Its one argument is a JSON object of options. It appends every call and cancellation to the file that `ledger` names.
"""

import json
import os
import signal
import sys
import threading
import time


def tool(name, fields=None, required=(), **more):
    fields = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in (fields or {}).items()}
    schema = {"type": "object", "properties": fields, "required": list(required)}
    return {"name": name, "description": f"The {name} tool.\nMore about it.", "inputSchema": schema, **more}


TOOLS = [
    tool("add", {"a": "number", "b": "number"}, "ab"),
    tool("echo", {"text": "string", "zip": "string", "count": "integer", "flag": "boolean", "tags": "array"}),
    tool("write", {"path": {}, "content": "string"}, annotations={"destructiveHint": True}),
    tool("sleep", {"seconds": "number", "progress": "boolean"}, annotations={"readOnlyHint": True}),
    tool("slow_write", {"seconds": "number", "path": "string"}),
    tool("give", {"result": {}}),
    tool("big", {"size": "integer"}),
    tool("fail"),
    tool("crash"),
    tool("env"),
    tool("pid"),
    tool("grow"),
    tool("raw", {"line": "string"}),
    tool("deaf"),
    tool("request", {"method": "string", "params": "object"}),
]


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


class Stub:
    def __init__(self, options, send):
        self.options, self.send = options, send
        self.tools = options.get("tools", TOOLS) + options.get("more_tools", [])
        if "tools_file" in options or "tools_here" in options:
            with open(options.get("tools_file", "tools.json")) as file:
                self.tools = json.load(file)
        self.answers = {}

    def note(self, entry):
        if "ledger" in self.options:
            with open(self.options["ledger"], "a") as file:
                file.write(json.dumps(entry) + "\n")

    def handle(self, message):
        """The reply to a message, or None."""
        method, params = message.get("method"), message.get("params") or {}
        if method is None:
            self.answers[message["id"]] = message
        elif method == "notifications/cancelled":
            self.note({"cancelled": params["requestId"]})
        elif "id" in message:
            try:
                result = self.result(method, params, message["id"])
            except KeyError:
                code = self.options.get("unknown_code", -32601)
                return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": code, "message": "no such method"}}
            return None if result is None else {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return None

    def result(self, method, params, id):
        options = self.options
        if method == "server/discover":
            if options.get("modern"):
                return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            if options.get("probe"):
                self.note({"probed": True})
            if options.get("probe") == "exit":
                os._exit(1)
            if options.get("probe") == "silent":
                return None
        if method == "initialize":
            return {
                "protocolVersion": options.get("version", "2025-11-25"),
                "serverInfo": {"name": "stub", "version": "1"},
                "capabilities": {"tools": {}, **options.get("capabilities", {})},
                **({"instructions": options["instructions"]} if "instructions" in options else {}),
            }
        if method == "tools/list":
            size, start = options.get("page", len(self.tools) or 1), int(params.get("cursor") or 0)
            more = {"nextCursor": str(start + size)} if start + size < len(self.tools) else {}
            more |= {"ttlMs": options["ttl"]} if "ttl" in options else {}
            return {"tools": self.tools[start : start + size], **({"nextCursor": ""} if options.get("loop") else more)}
        if method == "tools/call":
            self.note({"tool": params["name"], "arguments": params.get("arguments"), "time": time.time()})
            return self.call(params["name"], params.get("arguments") or {}, params.get("_meta", {}), id)
        raise KeyError(method)

    def call(self, name, arguments, meta, id):
        if self.options.get("noisy"):
            sys.stderr.write("noise\n" * 350_000)
        if name == "add":
            return text(arguments["a"] + arguments["b"])
        if name in ("sleep", "slow_write"):
            end = time.time() + arguments["seconds"]
            while (left := end - time.time()) > 0:
                time.sleep(min(left, 0.1))
                if arguments.get("progress"):
                    done = arguments["seconds"] - left
                    report = {"progressToken": meta["progressToken"], "progress": done, "message": "working"}
                    self.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": report})
            return text("done")
        if name == "give":
            return arguments["result"]
        if name == "big":
            return text("x" * (arguments["size"] // 2) + "NEEDLE=7391" + "y" * (arguments["size"] // 2))
        if name == "fail":
            return text("it broke [/var/log] \x1b[31m") | {"isError": True}
        if name == "crash":
            print("last words", file=sys.stderr, flush=True)
            os._exit(7)
        if name == "env":
            return text({"env": dict(os.environ), "cwd": os.getcwd()})
        if name == "pid":
            return text(os.getpid())
        if name == "grow":
            self.tools = [*self.tools, tool("grown")]
            self.send({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
        if name == "raw":
            sys.stdout.buffer.write(arguments["line"].replace("ID", json.dumps(id)).encode("latin-1") + b"\n")
            sys.stdout.flush()
            return None
        if name == "request":
            self.send({"jsonrpc": "2.0", "id": f"s{id}", **arguments})
            while f"s{id}" not in self.answers:
                time.sleep(0.02)
            answer = self.answers[f"s{id}"]
            self.note({"answer": answer.get("result") or answer["error"]})
            return text(answer.get("result") or answer["error"])
        return text(self.options.get("answer", arguments))


def main():
    options = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}
    lock = threading.Lock()

    def send(message):
        if message:
            with lock:
                print(json.dumps(message), flush=True)

    if "die" in options:
        print(os.path.expandvars(options["die"]), file=sys.stderr)
        sys.exit(3)
    if options.get("banner"):
        sys.stdout.buffer.write(b"Welcome!\n\n\xff\n" * 50_000)
    if options.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "needs" in options and not os.path.exists(options["needs"]):
        sys.exit(f"{options['needs']} is missing")
    if options.get("grandchild"):
        import subprocess  # it is slow to load, and hundreds of stubs start without it

        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)", options["ledger"]])
    time.sleep(options.get("delay", 0))
    stub = Stub(options, send)
    if "name" in options:
        stub.note({"started": options["name"]})
    if "saving" in options:
        stub.note({"started": True})
    for line in sys.stdin:
        message = json.loads(line)
        if options.get("banner"):
            with lock:
                print("received:", line, flush=True)
        name = (message.get("params") or {}).get("name")
        if name in ("sleep", "slow_write", "request"):
            threading.Thread(target=lambda m=message: send(stub.handle(m)), daemon=True).start()
        else:
            send(stub.handle(message))
        if name == "deaf":
            time.sleep(100)
    if "saving" in options:
        stub.note({"input_ended": True})
    time.sleep(100 if options.get("stubborn") else options.get("saving", 0))
    if options.get("farewell"):
        for stream in (sys.stdout, sys.stderr):
            print("saving\n" * 50_000, file=stream, flush=True)
    if "saving" in options:
        stub.note({"saved": True})


if __name__ == "__main__":
    main()
