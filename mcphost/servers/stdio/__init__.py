"""Local servers: a child process, and lines over its pipes."""
