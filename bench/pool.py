"""What `cordon serve` gains by starting boxes ahead of time."""

import json
import time
import urllib.request

from lab import CORDON, Lab, wait_until
from report import compare, in_turns
from starting import EMPTY

PORT = 8787


def run(lab: Lab) -> None:
    headers = {"Authorization": f"Bearer {lab.run([CORDON, 'token']).strip()}"}
    headers["Content-Type"] = "application/json"

    def call(method: str, path: str, body: object = None) -> str:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{PORT}{path}", data, headers, method=method
        )
        with urllib.request.urlopen(request) as reply:
            return str(reply.read().decode())

    def await_pool() -> None:
        wait_until(lambda: "\ncordon_pool_boxes 1" in call("GET", "/metrics"))

    def pooled() -> float:
        await_pool()
        began = time.perf_counter()
        box = json.loads(call("POST", "/v1/boxes", {}))["id"]
        call("POST", f"/v1/boxes/{box}/exec", {"command": ["true"]})
        taken = (time.perf_counter() - began) * 1000
        call("DELETE", f"/v1/boxes/{box}")
        await_pool()
        return taken

    server = lab.serve([CORDON, "serve", "--listen", f"127.0.0.1:{PORT}", "--pool", "1"], PORT)
    starts = {"Cordon": pooled, "a cold start": lab.timed([CORDON, "run", *EMPTY, "true"])}
    compare("create and run through `serve`, from its pool", in_turns(starts, 15), 0.3)
    server.terminate()
    server.wait()
