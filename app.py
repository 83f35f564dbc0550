"""Starts the app: the same as `t2i app`."""

import sys

from t2i.cli import main

if __name__ == "__main__":
    sys.exit(main(["app", *sys.argv[1:]]))
