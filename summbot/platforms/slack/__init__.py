"""Slack. Importing this package, or its export reader, loads no Slack library."""
