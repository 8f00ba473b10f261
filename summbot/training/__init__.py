"""Tuning and evaluation. The bot never imports this."""
