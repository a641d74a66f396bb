"""The quick part of other people's suites. scripts/suites also runs more_suites.py."""

import pytest
from harness.suites import QUICK, Suite, compare, read_lines


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_a_suite_gives_the_hosts_results(box, name):
    compare(box, QUICK[name])


def tap(script, least=1):
    return Suite("click", script, read_lines(r"^(?P<outcome>ok|not ok) (?P<name>.*)"), least)


@pytest.mark.slow
def test_the_comparison_fails_for_any_difference_and_for_an_empty_run(cordon):
    in_box = '[ "$CORDON_BOX" ]'
    compare(cordon, tap("echo ok a; echo not ok b"))
    for suite, complaint in [
        (tap(f"{in_box} && echo not ok a || echo ok a"), "a: passed on the host, failed in a box"),
        (tap(f"echo ok a; {in_box} || echo ok b"), "b: passed on the host, failed in a box"),
        (tap(f"{in_box} && echo not ok a || echo ok a; echo ok a"), "a: passed on the host"),
        (tap("echo not ok a"), "too few pass"),
    ]:
        with pytest.raises(AssertionError, match=complaint):
            compare(cordon, suite)
