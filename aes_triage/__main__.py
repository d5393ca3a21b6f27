"""Run the command line with `python -m aes_triage`."""

from aes_triage.cli import main

main()
