"""Config files to frozen settings."""
