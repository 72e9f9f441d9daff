"""JSON Schema: reading the shape of a schema, checking values against it, and typing text by it."""
