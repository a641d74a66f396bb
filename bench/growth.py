"""Memory at rest, and how time and memory grow with ten times the work."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from egress import curl, servers
from files import FILES, diffing, repository, starting_on
from lab import CORDON, Lab, as_root
from report import Figure, compare, in_turns, state
from starting import EMPTY, SRT

PROCESS = ["--tier", "process"]
HOLD_CONNECTIONS = """import http.client, resource, ssl
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
trust = ssl.create_default_context()
held = [http.client.HTTPSConnection("api.test", context=trust) for _ in range({})]
for connection in held:
    connection.request("GET", "/small")
    connection.getresponse().read()"""


def megabytes(names: str, field: str = "Pss", part: str = "smaps_rollup") -> float:
    """A field of /proc/PID/PART, summed over this user's processes whose names match."""
    total = 0
    with as_root():
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                status = (process / "status").read_text()
                if re.match(rf"Name:\t({names})\n", status) and f"Uid:\t{os.getuid()}\t" in status:
                    found = re.findall(
                        rf"^{field}: *\t? *(\d+)", (process / part).read_text(), re.M
                    )
                    total += sum(map(int, found))
    return total / 1024


def cordon_memory(name: str = "", peak: bool = False) -> Figure:
    used = megabytes("cordon.*", "VmHWM", "status") if peak else megabytes("cordon.*")
    return Figure(name, [used], "MB")


def at_rest(lab: Lab) -> None:
    srt = lab.start([*SRT, "sleep", "1d"])
    time.sleep(3)
    peer = f"srt {megabytes('node|MainThread|socat|bwrap'):.0f} MB"
    srt.terminate()
    with lab.box(*PROCESS, *EMPTY):
        state("an idle box's memory (PSS), process tier", cordon_memory(), 8, peer)
    with lab.box(*EMPTY):
        engine = f"its engine {megabytes('exe|runsc.*|cordon-engine'):.0f} MB"
        ours = Figure("", [megabytes("cordon-monitor|cordon-gate")], "MB")
        state("the same beyond its engine, gVisor", ours, 8, engine)


def tenfold(work: str, measure: Callable[[int], list[Figure]], count: int) -> None:
    for large, small in zip(measure(count), measure(count // 10), strict=True):
        small.name = f"{count // 10:,}"
        compare(f"{large.name} {count:,} {work}", [large, small], 10)


def with_files(lab: Lab, count: int) -> list[Figure]:
    root = repository(lab, count)
    figures = in_turns({"start on": starting_on(lab, root)}, 3)
    figures += in_turns({"`diff` on": diffing(lab, root)}, 5)
    # /proc forgets the copying's peak when `cordon run` becomes the monitor. GNU time does not.
    peak = ["/usr/bin/time", "--format=%M", "--output=/dev/stdout"]
    kibibytes = int(lab.run([*peak, CORDON, "run", "--rm", *PROCESS, "true"], root))
    return [*figures, Figure("peak memory with", [kibibytes / 1024], "MB")]


def with_connections(lab: Lab, count: int) -> list[Figure]:
    with lab.box(*PROCESS, *servers(lab)) as box:
        script = f"python3 -c '{HOLD_CONNECTIONS.format(count)}'"
        figures = in_turns({"opening": lab.self_timed(box, script)}, 5)
        return [*figures, cordon_memory("peak memory with", peak=True)]


def with_boxes(lab: Lab, count: int) -> list[Figure]:
    taken, memory = Figure("starting", []), Figure("memory of", [], "MB")
    for _ in range(5):
        with contextlib.ExitStack() as boxes, ThreadPoolExecutor(count) as pool:
            began = time.perf_counter()
            list(pool.map(boxes.enter_context, [lab.box(*PROCESS, *EMPTY) for _ in range(count)]))
            taken.samples.append((time.perf_counter() - began) * 1000)
            memory.samples += cordon_memory().samples
    return [taken, memory]


def through_a_long_transfer(lab: Lab) -> None:
    with lab.box(*PROCESS, *servers(lab)) as box:
        lab.self_timed(box, curl("https://api.test/big"))()
        first = cordon_memory("1 GiB", peak=True)
        lab.self_timed(box, curl("https://api.test/big?[1-9]"))()
        compare("peak memory through 10 GiB", [cordon_memory(peak=True), first], 1.1)


def run(lab: Lab) -> None:
    if not lab.was_root:
        print("| memory and growth | not measured: it takes root | | | | |")
        return
    lab.run([CORDON, "prune"])
    at_rest(lab)
    tenfold("files", lambda count: with_files(lab, count), FILES)
    tenfold("connections", lambda count: with_connections(lab, count), 1000)
    tenfold("boxes", lambda count: with_boxes(lab, count), 100)
    through_a_long_transfer(lab)
