import shutil

import pytest
from harness.machine import CHECKOUT

PURE_MODULES = "link policy http"


@pytest.mark.slow
def test_cordon_builds_and_tests_itself_in_its_own_box(new_machine):
    box = new_machine("gvisor")
    left_out = shutil.ignore_patterns(".*", "build", "build-*", "__pycache__")
    shutil.copytree(CHECKOUT, box.workspace, ignore=left_out, dirs_exist_ok=True)
    box.own(box.workspace)
    script = f"""CC=cc meson setup /tmp/build --buildtype=plain && ninja -C /tmp/build &&
        /tmp/build/cordon version && meson test -C /tmp/build {PURE_MODULES}"""
    output = box.run(script, timeout=1500).stdout
    assert output.count(" OK ") == len(PURE_MODULES.split())
