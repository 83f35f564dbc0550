"""What `t2i` and `python -m training` share: how mistakes reach the terminal."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from t2i.errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")

    def run(self, arguments: Sequence[str] | None, interrupted: str = "Stopped.") -> int:
        """Call the chosen command with its options, and return the exit status."""
        try:
            options = vars(self.parse_args(arguments))
            return options.pop("command")(**options) or 0
        except (UserError, OSError) as error:
            complain(error)
            return 2
        except KeyboardInterrupt:
            print(interrupted, file=sys.stderr)
            return 130


def complain(error: Exception) -> None:
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        error = UserError(f"{place}{error.strerror}. Check the path, its permissions and the disk.")
    print(f"error: {error}", file=sys.stderr)
