"""The command line: parse options, call the library, print.

Commands import the library inside their bodies, so that help needs no numeric library.
"""

from fairtwin.cli.app import main

__all__ = ["main"]
