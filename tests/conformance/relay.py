"""The command that the suite starts. It hands the scenario to the test, which has mcphost loaded already."""

import json
import os
import socket
import sys

port, url = sys.argv[1:]
scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))

with socket.create_connection(("127.0.0.1", int(port))) as test, test.makefile("rw") as stream:
    print(json.dumps([url, scenario, context]), file=stream, flush=True)
    failure = json.loads(stream.readline())
sys.exit(failure)
