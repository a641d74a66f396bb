"""A sanitizer build is heard from wherever it runs, and no other build makes room for one."""

import pytest
from harness.machine import BUILD, IS_SANITIZED
from harness.sanitizers import REPORT_FD

pytestmark = pytest.mark.sanitized


def test_only_a_sanitizer_build_reports_the_mistakes_of_a_confined_program(cordon, take_reports):
    program = BUILD / "tests/e2e/programs/misbehave"
    cordon.execute([program, "nothing"])
    assert take_reports() == ""
    for mistake, report in (("overflow", "integer overflow"), ("overread", "heap-buffer-overflow")):
        cordon.execute([program, mistake], code=None)
        assert (report in take_reports()) == IS_SANITIZED


def test_only_a_sanitizer_build_lets_the_descriptor_for_reports_into_a_box(cordon, take_reports):
    script = f"python3 -c 'import os; os.write({REPORT_FD}, b\"heard\")'"
    result = cordon.run(script, pass_fds=[REPORT_FD], code=0 if IS_SANITIZED else 1)
    assert ("Bad file descriptor" in result.stderr) != IS_SANITIZED
    assert take_reports() == "heard" * IS_SANITIZED
