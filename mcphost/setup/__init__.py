"""Getting from nothing to working servers: import, add, the registry and the doctor."""
