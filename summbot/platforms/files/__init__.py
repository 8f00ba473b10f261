"""Chat saved in files: JSON Lines, text logs, and the choice among all formats."""
