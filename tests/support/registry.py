"""A mock of the MCP Registry."""

from urllib.parse import unquote

from tests.support.web import Web


def package(kind, identifier, **more):
    return {"registryType": kind, "identifier": identifier, "version": "1.2.3", "transport": {"type": "stdio"}} | more


ENTRIES = {
    "com.example/npm": {
        "packages": [
            package(
                "npm",
                "@example/files",
                packageArguments=[
                    {"type": "positional", "valueHint": "folder", "isRequired": True},
                    {"type": "named", "name": "--mode", "value": "${HOME}"},
                    {"type": "named", "name": "--optional"},
                ],
                environmentVariables=[{"name": "API_KEY", "isRequired": True, "isSecret": True}, {"name": "DEBUG"}],
            )
        ]
    },
    "com.example/pypi": {"packages": [package("oci", "image"), package("pypi", "example-server")]},
    "com.example/remote": {
        "remotes": [
            {
                "type": "streamable-http",
                "url": "https://{region}.example.com/mcp",
                "variables": {"region": {"default": "eu"}},
                "headers": [
                    {"name": "Authorization", "value": "Bearer {token}", "variables": {"token": {"isRequired": True}}}
                ],
            }
        ]
    },
    "com.example/nuget": {"packages": [package("nuget", "Example.Server")]},
    "com.example/odd": {"packages": [package("npm", "--call=evil")]},
}


def listed(name, entry):
    """The registry keeps an entry's `standing`, such as its status, beside what the publisher wrote."""
    server = {"name": name, "version": "1.2.3", "description": "d"} | entry
    standing = server.pop("standing", {"status": "active"})
    return {"server": server, "_meta": {"io.modelcontextprotocol.registry/official": standing}}


class Registry(Web):
    entries = ENTRIES

    def handle(self, request):
        found = {name: listed(name, entry) for name, entry in self.entries.items()}
        if request.query.get("search") == "boom":
            request.reply({"error": "down for repair"}, 503)
        elif request.route == "/v0.1/servers":
            start = int(request.query.get("cursor", 0))
            page = [entry for name, entry in found.items() if request.query["search"] in name][start : start + 2]
            request.reply(
                {"servers": page, "metadata": {"count": len(page), "nextCursor": str(start + 2) if page else ""}}
            )
        elif entry := found.get(unquote(request.route.split("/")[3])):
            request.reply(entry)
        else:
            request.reply({"error": "Server not found"}, 404)
