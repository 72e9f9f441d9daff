"""Servers that are kept alive between commands, each by a background process."""
