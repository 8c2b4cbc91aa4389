"""A pytest plugin that records the result of each scenario file which ran whole."""

from collections import defaultdict

import pytest
from scenarios import digests, results


class Recorder:
    def __init__(self):
        self._digests = {}
        self._results = defaultdict(results.Result)
        self._unfinished = defaultdict(set)

    def pytest_itemcollected(self, item):
        # This sees the tests that -k then leaves out, so their file never counts as finished.
        if item.path.parent == digests.SCENARIOS:
            self._unfinished[item.path].add(item.nodeid)

    def pytest_collection_finish(self, session):
        names_tests = any("::" in argument for argument in session.config.args)
        is_partial = any(session.config.getoption(name, False) for name in ("lf", "setuponly", "setupplan"))
        if not (names_tests or is_partial):
            self._digests = {file: digests.of_scenario(file) for file in self._unfinished}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if item.path in self._digests:
            self._count(item.path, report)
        return report

    def _count(self, file, report):
        result = self._results[file]
        result.seconds += report.duration
        result.passed += report.passed and report.when == "call"
        result.failed += report.failed
        result.skipped += report.skipped
        if report.when == "teardown":
            self._unfinished[file].discard(report.nodeid)
        is_decided = report.failed or not self._unfinished[file]
        # Code that changed in mid-run was not tested.
        if is_decided and digests.of_scenario(file) == self._digests[file]:
            results.record(file, self._digests[file], result)
