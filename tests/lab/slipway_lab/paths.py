"""Where the lab keeps things."""

import hashlib
import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CLONE = PACKAGE.parents[2]
VENV = CLONE / ".venv"
INVENTORY = CLONE / ".lab" / "inventory"
CACHE = Path(os.environ.get("SLIPWAY_LAB_CACHE") or "~/.cache/slipway-lab").expanduser().resolve()

# Each clone has a lab of its own, so everything machine-wide carries this id.
LAB_ID = hashlib.sha256(os.fsencode(CLONE)).hexdigest()[:8]
# Short and free of spaces, whatever the clone is called: it goes into socket paths and mount options.
STATE = Path("/var/lib/slipway-lab") / LAB_ID
