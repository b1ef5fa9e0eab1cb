"""`python -m phasescope`, which is how torchrun starts it."""

import sys

from phasescope.cli import main

if __name__ == "__main__":
    sys.exit(main())
