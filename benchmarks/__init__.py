"""The measurements behind docs/speed.md. The card and bot rows use the tests' servers."""

from summbot.cli.app import quieten_blas

quieten_blas()
