import pytest

pytest.register_assert_rewrite("tests.conformance.cell", "tests.conformance.rows")
