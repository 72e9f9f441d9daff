model: "ollama:some-model"
mcpServers:
  go:
    type: local
    command: ["uvx", "some-server"]
    environment:
      LEVEL: "${env://LEVEL:-info}"
    allowedTools: ["a"]
  go-remote:
    type: remote
    url: https://r.example.com/mcp
    headers: ["X-Key: ${env://R_KEY}"]
  go-builtin:
    type: builtin
    name: fs
