"""Matrix: connect, translate events, render cards. Only `crypto` imports matrix-nio."""
