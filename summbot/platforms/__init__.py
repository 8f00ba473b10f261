"""Connect, translate events and render cards: one folder a platform."""
