"""Runs ppl-harness from a checkout: `python run.py --help`."""

from harness.cli import main

if __name__ == "__main__":
    main()
