"""The sentence of a label denial that gives the command that clears the labels."""

import re
from collections.abc import Iterable, Iterator

_PREFIX = " An operator can clear the labels, which ends the token's runs: "
_ADVICE_PATTERN = re.compile(rf"{re.escape(_PREFIX)}`[^`\n]*`\.")


def format_advice(clear_command: str) -> str:
    return f"{_PREFIX}`{clear_command}`."


def remove_repeated_advice(texts: Iterable[str]) -> Iterator[str]:
    """Yields each of `texts`, the parts of one reply, without the advice that an earlier one has."""
    previous_advice: set[str] = set()
    for text in texts:
        if match := _ADVICE_PATTERN.search(text):
            text = text.replace(match[0], "") if match[0] in previous_advice else text
            previous_advice.add(match[0])
        yield text
