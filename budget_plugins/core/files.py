"""Reading text files as people save them."""

import sys
from pathlib import Path

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.limits import check_limit


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's characters, without a byte-order mark and with its line ends as they are.

    With no `encoding`, chardet finds it, and one that is not UTF-8 is named on stderr.
    """
    try:
        if path.is_dir():
            raise InvalidInputError(f"{path} is a folder; pass a file.")
        check_limit("characters", path.stat().st_size // 4, str(path))
        data = path.read_bytes()
    except FileNotFoundError:
        raise InvalidInputError(f"{path} does not exist; check the path.") from None
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    chosen = encoding or _encoding_of(data)
    try:
        text = data.decode(chosen).removeprefix("\ufeff")
    except LookupError:
        raise InvalidInputError(f"{chosen!r} is not an encoding; pass one such as utf-8 or cp1251.") from None
    except UnicodeError as error:
        cause = f"is not valid {chosen} ({error})" if encoding else "is not a text file that can be read"
        raise InvalidInputError(f"{path} {cause}; convert it, or name its encoding.") from None
    if not encoding and ("\0" in text or text.startswith("%PDF-")):
        raise InvalidInputError(f"{path} is not a text file; convert it, or name its encoding.")
    if not encoding and not data.endswith(text.encode()):
        print(f"Reading {str(path)!r} as {chosen}; if that is wrong, name its encoding.", file=sys.stderr)
    return text


def with_unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(data: bytes) -> str:
    """chardet names none for what it takes to be binary, which includes a CSV file that opens with "BMI"."""
    import chardet

    # DOS, old Mac and 7-bit encodings are left out: they would mostly win over the right one by accident.
    found = chardet.detect(
        data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"),  # line ends would sway a close guess
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=["utf-7", "hz"],
        max_bytes=len(data) + 1,
        prefer_superset=True,
    )
    return found["encoding"] or "utf-8"
