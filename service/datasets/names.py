"""Detect inconsistent spellings of one name, which would split a person into two identities."""

import re
import unicodedata

from service.errors import SetupError

_BLANK_GLYPHS = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
"""Characters that render as nothing, though Unicode classes them as letters, marks or symbols."""


class NameRegistry:
    def __init__(self) -> None:
        self._first_spellings: dict[str, str] = {}

    def add(self, text: str, location: str) -> str:
        """Return `text` in NFC.

        Raise `SetupError`, citing `location`, if an earlier name differs only in case, spacing or invisible characters.
        """
        name = unicodedata.normalize("NFC", text)
        key = "".join(unicodedata.normalize("NFKC", _strip_invisible(name)).casefold().split()).strip(".")
        if (earlier := self._first_spellings.setdefault(key, name)) == name:
            return name
        if _strip_invisible(name + earlier) != name + earlier:
            raise SetupError(f"{location} has {name!a} after {earlier!a}. Remove the invisible character.")
        raise SetupError(f"{location} has {name!r} after {earlier!r}. Spell them identically, or clearly differently.")


def _strip_invisible(name: str) -> str:
    return "".join(c for c in _BLANK_GLYPHS.sub("", name) if unicodedata.category(c) not in ("Cc", "Cf"))
