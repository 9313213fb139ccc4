"""From tokens to integer attributes."""
