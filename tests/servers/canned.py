"""An MCP server that answers each method with what a JSON file holds for it at that moment.

Its arguments are that file and a ledger, to which it appends each request. An answer with a `code` is an error.
"""

import json
import sys

HELLO = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "canned", "version": "1"}}
UNKNOWN = {"code": -32601, "message": "no such method"}


def main(answers_file, ledger):
    for line in sys.stdin:
        message = json.loads(line)
        if "id" not in message:
            continue
        method = message["method"]
        with open(ledger, "a") as file:
            print(json.dumps({"asked": method}), file=file)
        with open(answers_file) as file:
            answer = json.load(file).get(method, UNKNOWN)
        if method == "initialize":
            answer = HELLO | answer
        field = "result"
        if "code" in answer:
            field = "error"
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], field: answer}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
