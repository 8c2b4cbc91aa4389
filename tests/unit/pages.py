"""The examples in the docs, so that tests run what users copy."""

import re

from .programs import ROOT


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
