"""--memory with cgroup v2 under systemd, in one emulated machine."""

import re

import pytest
from harness.systemd_guest import run_under_systemd

pytestmark = [pytest.mark.slow, pytest.mark.plain_build]

# The guest's kernel has no overlay module, so a box has an empty root and brings its own program.
SCRIPT = r"""
cat > /tmp/box <<'END'
#!/bin/sh
export HOME=/tmp/home$(id -u); mkdir -p $HOME/p; cd $HOME/p; [ -e busybox ] || cp /bin/busybox .
limit=$1; shift
exec /opt/cordon run --tier process --image scratch --memory $limit "$@" 2>&1
END
chmod 755 /tmp/box; cd /sys/fs/cgroup
take="./busybox dd if=/dev/zero of=/dev/null bs=60M count=1"
scope="systemd-run -q --scope -p Delegate=yes"
step() { echo "<$1>"; shift; "$@" | cat; echo "</>"; }
coded() { "$@"; echo "exit $?"; }

step roomy coded $scope -p MemoryMax=200M /tmp/box 100M $take
step own coded $scope -p MemoryMax=200M /tmp/box 30M $take
step unit coded $scope -p MemoryMax=40M /tmp/box 100M $take
step undelegated coded /tmp/box 100M $take

$scope --unit two sh -c 'for n in 1 2; do /tmp/box 50M --detach ./busybox sleep 999; done'
systemctl daemon-reload
step layout sh -c 'grep . system.slice/*/cordon-[0-9]*/memory.max; find . -name "cordon*"'
systemctl stop two.scope
step stopped find . -name 'cordon*'

mkdir task; echo 40M > task/memory.max
in_task() { sh -c 'echo $$ > task/cgroup.procs; "$@"; echo "exit $?"' sh "$@"; }
step task in_task /tmp/box 100M $take
take_away() { read -r up; echo -memory > task/cgroup.subtree_control; cat; }
lose() { in_task /tmp/box 100M ./busybox sh -c 'echo up; ./busybox sleep 999' | take_away; }
rmdir task/cordon-host task; mkdir task
step lost lose

mkdir -p /run/user/1000; chown 1000 /run/user/1000
systemd-run -q --unit manager --uid 1000 -p Delegate=yes -p Type=notify \
    -E XDG_RUNTIME_DIR=/run/user/1000 /lib/systemd/systemd --user
cat > /tmp/as-user <<END
echo \$\$ > system.slice/manager.service/init.scope/cgroup.procs
exec su user -c "XDG_RUNTIME_DIR=/run/user/1000 $scope --user /tmp/box \$1 $take"
END
step user-roomy coded sh /tmp/as-user 100M
step user-own coded sh /tmp/as-user 30M
"""


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    console = run_under_systemd(tmp_path_factory.mktemp("guest"), SCRIPT)
    print(console)  # pytest shows it after a failure
    return dict(re.findall(r"^<([\w-]+)>\n(.*?)</>", console, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("who", ["", "user-"])
def test_the_limit_holds_in_a_delegated_scope(said, who):
    assert "exit 0" in said[f"{who}roomy"]
    assert "memory limit of 30M" in said[f"{who}own"] and "exit 137" in said[f"{who}own"]


@pytest.mark.parametrize("place", ["unit", "task"])
def test_a_box_stays_under_the_limit_of_what_started_it(said, place):
    assert "exit 0" in said["roomy"]
    assert "the unit that started Cordon" in said[place] and "exit 137" in said[place]


def test_cgroups_are_made_only_inside_the_unit_and_go_with_it(said):
    assert said["layout"].count(f"memory.max:{50 << 20}") == 2
    made = re.findall(r"^\./(.*)/cordon-\w+$", said["layout"], re.MULTILINE)
    assert made == ["system.slice/two.scope"] * 3
    assert said["stopped"] == ""


def test_a_unit_that_is_not_delegated_is_refused(said):
    assert "Delegate=yes" in said["undelegated"] and "exit 125" in said["undelegated"]


def test_a_box_that_loses_its_limit_is_stopped(said):
    assert "lost its memory limit" in said["lost"] and "exit 125" in said["lost"]
