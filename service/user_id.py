"""Validation and normalization of user ids."""

import unicodedata

MAX_USER_ID_LENGTH = 255
_INVISIBLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_JOINERS = "\u200c\u200d"
"""Invisible, but part of how Persian and Indic names are spelled."""
_PLAIN_LETTERS = str.maketrans(dict(zip("øłđðħŧı", "olddhti", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"})
"""Unicode does not decompose these into a letter and an accent."""


def parse_user_id(text: str) -> str:
    """Return `text` in NFC, the form in which ids are stored. Raises `ValueError` if it is not a valid id."""
    user_id = unicodedata.normalize("NFC", text)
    if not 1 <= len(user_id) <= MAX_USER_ID_LENGTH:
        raise ValueError(f"a user id has 1 to {MAX_USER_ID_LENGTH} characters")
    if "/" in user_id or not is_printable(user_id):
        raise ValueError("a user id is printable text without '/'")
    if user_id in (".", ".."):
        raise ValueError("a user id cannot be '.' or '..', which clients drop from a URL")
    return user_id


def is_printable(text: str) -> bool:
    """Like `text.isprintable()`, but also accept every script's spaces and unassigned code points."""
    return text.isprintable() or all(unicodedata.category(c) not in _INVISIBLE or c in _JOINERS for c in text)


def fold_text(text: str) -> str:
    """Return `text` without case or accents, for search and sorting, truncated to fit the index."""
    if text.isascii():
        return text.lower()[:MAX_USER_ID_LENGTH]
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return unicodedata.normalize("NFC", "".join(letters)).translate(_PLAIN_LETTERS)[:MAX_USER_ID_LENGTH]
