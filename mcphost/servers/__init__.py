"""One supervised connection for each server. Only plain data leaves this package."""
