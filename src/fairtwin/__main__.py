"""`python -m fairtwin`."""

import sys

from fairtwin.cli import main

if __name__ == "__main__":
    sys.exit(main())
