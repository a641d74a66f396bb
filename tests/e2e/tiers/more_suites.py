"""The rest of other people's suites. Its name keeps this file out of scripts/test."""

import pytest
from harness.suites import REST, compare


@pytest.mark.parametrize("name", REST)
def test_a_suite_gives_the_hosts_results(box, name):
    compare(box, REST[name])
