"""Two small stdio servers for `mcphost --demo`. They need no Node, key or network."""
