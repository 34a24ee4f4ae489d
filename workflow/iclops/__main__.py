import sys

if not sys.flags.safe_path:
    del sys.path[0]  # the working directory, where a user's random.py would stand in for Python's

from iclops.cli.main import main

main()
