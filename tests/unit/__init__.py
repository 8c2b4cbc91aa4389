import pytest

pytest.register_assert_rewrite("unit.builders", "unit.estate", "unit.programs")
