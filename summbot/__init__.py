"""Private catch-up cards for Slack and Matrix."""
