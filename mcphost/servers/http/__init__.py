"""Remote servers: the two HTTP transports, and OAuth."""
