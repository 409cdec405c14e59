"""Runs the command line as ``python -m crowdfit``."""

from crowdfit._cli.main import main

if __name__ == "__main__":
    main()
