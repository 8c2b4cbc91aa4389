"""What became of each scenario file on the present code. `python -m scenarios.results [--run]` lists or runs them."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict, dataclass

from scenarios import digests
from slipway_lab.paths import CACHE

# Digests do not depend on the place of the code, so all clones share these.
_RECORDS = CACHE / "scenario-results"


@dataclass
class Result:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    seconds: float = 0

    @property
    def verdict(self):
        if self.failed:
            return "failed"
        if self.passed:
            return "passed"
        return "skipped" if self.skipped else "to run"

    def __str__(self):
        if self.verdict == "to run":
            return self.verdict
        counts = f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"
        return f"{self.verdict:8}({counts}, in {self.seconds / 60:.0f} min)"


def record(file, digest, result):
    _RECORDS.mkdir(parents=True, exist_ok=True)
    (_RECORDS / f"{file.stem}-{digest}.json").write_text(json.dumps(asdict(result)))


def recorded(file):
    path = _RECORDS / f"{file.stem}-{digests.of_scenario(file)}.json"
    return Result(**json.loads(path.read_text())) if path.exists() else Result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", action="store_true", help="first run the files that have not passed")
    files = sorted(digests.SCENARIOS.glob("test_*.py"))
    should_run = parser.parse_args().run
    if should_run:
        for file in files:
            if recorded(file).verdict != "passed":
                subprocess.run([sys.executable, "-m", "pytest", "--capture=no", "-rs", file], check=False)
    results = {file.name: recorded(file) for file in files}
    for name, result in results.items():
        print(f"{name:30}{result}")
    left = [name for name, result in results.items() if result.verdict in ("failed", "to run")]
    print(f"{len(left)} of {len(files)} files are still to run.")
    return 1 if should_run and left else 0


if __name__ == "__main__":
    sys.exit(main())
