import pytest

pytest.register_assert_rewrite("tests.revisions.campaign", "tests.revisions.oracle")
