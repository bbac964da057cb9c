"""The one error that users see, and the help that goes with it."""

from collections.abc import Iterable


class UserError(Exception):
    """Bad input, or a run that cannot start. Shown without a traceback; the exit status is 2.

    The message names the file, the cause and the remedy.
    """

    def __str__(self) -> str:
        from bench_action import redaction, units  # this module loads before Ctrl-C is handled

        return units.punctuated(redaction.message(super().__str__()))


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to append to a message, or "" when nothing known is close to `word`."""
    from difflib import get_close_matches  # this module loads before Ctrl-C is handled

    close = get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f" Did you mean '{close[0]}'?" if close else ""
