"""The Chat Completions API, over plain HTTP. Its `api` in the config is "chat"."""
