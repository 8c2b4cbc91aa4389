"""The text of docs/reference/modules.md, from what ansible-doc shows."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from antsibull_docs_parser import dom
from antsibull_docs_parser.format import format_paragraphs
from antsibull_docs_parser.md import MDFormatter
from antsibull_docs_parser.parser import Context, parse

_ROOT = Path(__file__).resolve().parents[1]
_MODULES = [f"slipway.kubernetes.{name}" for name in ("pki", "kubeadm_config", "cni_manifest")]
_HEAD = """\
# Modules

<!-- Made by scripts/reference_pages.py from the modules' own documentation. Edit it there. -->

These modules also work alone, in a playbook of your own. `ansible-doc slipway.kubernetes.NAME` shows the same text.
"""


class _PlainMarkdown(MDFormatter):
    """The library's own writes HTML, and escapes every full stop."""

    def format_text(self, part: dom.TextPart) -> str:
        return part.text

    def format_code(self, part: dom.CodePart) -> str:
        return f"`{part.text}`"

    def format_option_value(self, part: dom.OptionValuePart) -> str:
        return f"`{part.value}`"

    def format_option_name(self, part: dom.OptionNamePart, url: str | None) -> str:
        return f"`{part.name}={part.value}`" if part.value else f"`{part.name}`"


def _text(description: str | list[str], between: str = " ") -> str:
    return format_paragraphs(parse(description, Context(), errors="exception"), _PlainMarkdown(), par_sep=between)


def _option(name: str, option: dict[str, Any]) -> str:
    kind = " or ".join(f"`{choice}`" for choice in option.get("choices", ())) or option["type"]
    default = f"`{json.dumps(option['default'])}`" if "default" in option else ""
    return (
        f"| `{name}` | {kind} | {'Required' if option.get('required') else default} | {_text(option['description'])} |"
    )


def _section(module: dict[str, Any]) -> list[str]:
    about = module["doc"]
    options = [_option(name, option) for name, option in about["options"].items()]
    values = [
        f"| `{name}` | {each['type']} | {_text(each['description'])} |" for name, each in module["return"].items()
    ]
    return [
        f"## {about['module']}",
        _text(about["description"], "\n\n"),
        f"```yaml\n{module['examples'].strip()}\n```",
        "\n".join(["| Option | Type | Default | Meaning |", "|---|---|---|---|", *options]),
        "\n".join(["| Return value | Type | Meaning |", "|---|---|---|", *values]),
    ]


def page() -> str:
    command = [str(Path(sys.executable).with_name("ansible-doc")), "--json", *_MODULES]
    done = subprocess.run(command, cwd=_ROOT, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    modules = json.loads(done.stdout)
    return _HEAD + "".join(f"\n{block}\n" for name in _MODULES for block in _section(modules[name]))
