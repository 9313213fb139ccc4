"""Fields and entities from scanned documents."""
