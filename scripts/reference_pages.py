"""Write the generated pages of the manual: python -m scripts.reference_pages"""

from pathlib import Path

from . import modules_page, settings_page

_REFERENCE = Path(__file__).resolve().parents[1] / "docs/reference"
PAGES = {_REFERENCE / "settings.md": settings_page.page, _REFERENCE / "modules.md": modules_page.page}

if __name__ == "__main__":
    for path, text in PAGES.items():
        path.write_text(text())
