"""Reading text files as people save them."""

import codecs
import re
from pathlib import Path

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.limits import check_limit

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"GIF8", b"\xff\xd8\xff", b"\x1f\x8b")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xd7][\x80-\xbf]|[\xe2-\xef][\x80-\xbf]{2}")
_ANOTHER_ALPHABET = re.compile(rb"[\xa1-\xff]{5}")  # Western words never have so many accents in a row
_SAMPLE = 1 << 16


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's characters, without a byte-order mark and with its line ends as they are."""
    try:
        if path.is_dir():
            raise InvalidInputError(f"{path} is a folder; pass a file.")
        check_limit("characters", path.stat().st_size // 4, str(path))
        with path.open("rb") as file:
            data = file.read(_SAMPLE)
            if data.startswith(_BINARY_SIGNATURES):
                raise InvalidInputError(f"{path} is not a text file; convert it to text first.")
            if not encoding and b"\0" in data and not _wide(data):
                raise InvalidInputError(f"{path} holds zero bytes (NUL); if it is text, name its encoding.")
            data += file.read()
    except FileNotFoundError:
        raise InvalidInputError(f"{path} does not exist; check the path.") from None
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    chosen = encoding or _wide(data) or _narrow(data, path)
    try:
        return data.decode(chosen).removeprefix("\ufeff")
    except LookupError:
        raise InvalidInputError(f"{chosen!r} is not an encoding; pass one such as utf-8 or cp1251.") from None
    except UnicodeError as error:
        raise InvalidInputError(f"{path} is not valid {chosen} ({error}); name its encoding.") from None


def with_unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _wide(data: bytes) -> str | None:
    """The encoding that a byte-order mark names, or UTF-16 if every other byte tends to be zero."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[:_SAMPLE:2].count(0), data[1:_SAMPLE:2].count(0)
    if max(even, odd) > min(len(data), _SAMPLE) / 20 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _narrow(data: bytes, path: Path) -> str:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if _UTF8_CHARACTER.search(data) or _ANOTHER_ALPHABET.search(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InvalidInputError(
                f"{path} is not UTF-8 (line {line}) and does not read as Windows-1252; "
                "save it as UTF-8, or name its encoding."
            ) from None
        return "cp1252"
    return "utf-8"
