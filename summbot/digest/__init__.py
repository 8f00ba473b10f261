"""Messages in, card out. No I/O: models and caches are handed in."""
