"""`cordon serve`: what it makes of the records in which a box describes its files."""

import json
import struct

from harness.serving import Server


def python(server, box, script):
    lines = server("POST", f"{box}/exec", {"command": ["python3", "-c", script]})
    assert lines[-1]["exit_code"] == 0


def test_odd_names_and_times_are_listed(cordon):
    server = Server(cordon)
    box = server.create()
    server.run(
        box,
        r"""mkdir /tmp/d; cd /tmp/d; umask 022; printf abc >"$(printf 'a\n"\\\303\251')"
        ln -s "$(printf 'to\376')" "$(printf 'b\377')"; mkfifo c; chmod 4750 a*
        touch -h -d @-5 *""",
    )
    rows = [
        ('a\n"\\é', "file", 3, 0o4750, None),
        ("b\\xff", "link", 3, 0o777, "to\\xfe"),
        ("c", "other", 0, 0o644, None),
    ]
    assert server("GET", f"{box}/folder", path="/tmp/d") == [
        {"name": name, "path": f"/tmp/d/{name}", "type": kind, "size": size}
        | {"mode": mode, "modified": -5, "target": target}
        for name, kind, size, mode, target in rows
    ]


def test_a_listing_is_limited_by_its_size_as_json(cordon):
    server = Server(cordon)
    box = server.create()
    folder = "/tmp/" + "/".join(["\1" * 250] * 15)
    entry = {"path": f"{folder}/000", "mode": 0o100644, "size": 0, "modified": 0, "target": None}
    fitting = (16 << 20) // (len(json.dumps(entry, separators=(",", ":"))) + 1)

    def fill(count):
        script = f"""import os
os.makedirs({folder!r}, exist_ok=True); os.chdir({folder!r})
for n in range({count}): open(f"{{n:03}}", "w"); os.utime(f"{{n:03}}", (0, 0))"""
        python(server, box, script)

    fill(fitting)
    assert len(server("GET", f"{box}/folder", path=folder)) == fitting
    fill(fitting + 1)
    assert "ask for less" in server.refusal(413, "GET", f"{box}/folder", path=folder)


def test_a_watch_reports_odd_names_and_ends_at_a_malformed_record(cordon):
    server = Server(cordon)
    sandbox = server("POST", "/sandboxes", {})["sandboxID"]
    box = f"/v1/boxes/{sandbox}"
    request = json.dumps({"path": "/tmp"}).encode()
    body = struct.pack(">BI", 0, len(request)) + request
    route = "/filesystem.Filesystem/WatchDir"
    with server.open("POST", route, body, headers={"E2b-Sandbox-Id": sandbox}) as reply:

        def frame():
            return json.loads(reply.read(struct.unpack(">BI", reply.read(5))[1]))

        assert frame() == {"start": {}}
        python(server, box, r"import os; os.mkdir(b'/tmp/a\n\xff')")
        assert frame() == {"filesystem": {"name": "a\n\\xff", "type": "EVENT_TYPE_CREATE"}}
        watcher = "$(grep -l 'w[a]tch' /proc/[0-9]*/cmdline | cut -d/ -f3)"
        assert server.run(box, f"echo no record >/proc/{watcher}/fd/1").exit_code == 0
        assert "cannot be read" in frame()["error"]["message"]
