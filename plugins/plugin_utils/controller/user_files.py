"""Reading a text file that a setting names."""

from pathlib import Path

from ..base import yaml_text
from ..base.problems import Invalid


def read_text(path: Path, limit: int = yaml_text.MAX_TEXT) -> str:
    try:
        if path.stat().st_size > limit:
            raise Invalid(f"is over the limit of {limit >> 20} MiB. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot be read from {path.absolute()} on the controller: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"is not UTF-8 in {path}. Save it so.") from None
