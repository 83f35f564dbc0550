"""What t2i raises and warns of."""


class UserError(ValueError):
    """A mistake that the user can mend. The message is one line: the cause, then the remedy."""


class WordsIgnored(UserWarning):
    """Part of a sentence had no effect on its picture."""
