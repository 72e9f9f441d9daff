"""The client that the official conformance suite runs: mcphost's own config, host and login, with a scripted person."""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

import httpx
import tomli_w

from mcphost import Answerers, Client, McphostError

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SAMPLES = {"number": 2, "integer": 2, "string": "a", "boolean": True}


def entry(url):
    oauth = {key: CONTEXT[key] for key in ("client_id", "client_secret", "signing_algorithm") if key in CONTEXT}
    if "private_key_pem" in CONTEXT:
        oauth["private_key"] = CONTEXT["private_key_pem"]
    if "client-credentials" in SCENARIO:
        oauth["grant"] = "client_credentials"
    if "cimd" in SCENARIO:
        oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    return {"url": url, "oauth": oauth}


async def browse(url):
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        await browser.get(url)


async def accept(server, params):
    fields = params["requestedSchema"]["properties"]
    content = {name: field.get("default", SAMPLES.get(field.get("type"))) for name, field in fields.items()}
    return {"action": "accept", "content": content}


async def exercise(client):
    calls = [(call["name"], call["arguments"]) for call in CONTEXT.get("toolCalls", [])]
    for tool in [] if calls else await client.tools("s"):
        fields = tool.schema.get("properties", {})
        calls.append(
            (tool.name, {name: SAMPLES.get(fields[name].get("type")) for name in tool.schema.get("required", [])})
        )
    for name, arguments in calls:
        call = await client.call("s", name, arguments)
        print(name, call.outcome, call.error, file=sys.stderr)
        if call.error and call.error.kind == "login":
            return call.error
    if SCENARIO == "http-standard-headers":
        for resource in await client.resources("s"):
            if "uri" in resource:
                await client.read_resource("s", resource["uri"])
        for prompt in await client.prompts("s"):
            await client.offers.prompt("s", prompt["name"])
    return None


async def main(url):
    Path(os.environ["MCPHOST_HOME"], "config.toml").write_text(tomli_w.dumps({"mcpServers": {"s": entry(url)}}))
    async with Client(answerers=Answerers(elicit=accept)) as client:
        # As a user would: try, run `mcphost login` when told to, and try again.
        for logins in range(3):
            try:
                if logins:
                    await client.servers.login("s", browse)
                failure = await exercise(client)
            except McphostError as error:
                failure = error.failure
            if not failure or "Run `mcphost login" not in failure.message:
                break
        return failure and failure.message


with tempfile.TemporaryDirectory() as home:
    os.environ["MCPHOST_HOME"] = home
    sys.exit(asyncio.run(main(sys.argv[-1])))
