"""The cost of the gate and the broker, against nginx on loopback."""

import functools
import json
import shutil
import socket
import threading
import time
from collections.abc import Callable

from lab import CORDON, TOOLS, Lab
from report import compare, in_turns

NGINX, EVENTS, TINYPROXY, MITMPROXY = 8443, 8444, 8888, 8889
REQUESTS = 2000
MITMDUMP = shutil.which("mitmdump")
KEY_HEADER = '-H "x-api-key: ${KEY-made-up}"'

NGINX_CONFIG = """daemon off; pid {0}/nginx.pid; events {{ worker_connections 4096; }}
http {{
    access_log off; keepalive_requests 1000000;
    client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0};
    uwsgi_temp_path {0}; scgi_temp_path {0};
    server {{
        listen 127.0.0.1:{1} ssl; root {0}; ssl_protocols TLSv1.3;
        ssl_certificate {0}/cert.pem; ssl_certificate_key {0}/key.pem;
    }}
}}"""

READ_EVENTS = """import statistics, sys, time
print(statistics.median((time.time() - float(line)) * 1000 for line in sys.stdin))"""


def send_events(listener: socket.socket) -> None:
    """Each event is the time at which it was sent."""
    while True:
        with listener.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.recv(65536)
            client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for _ in range(100):
                time.sleep(0.01)
                client.sendall(b"12\r\n%17.6f\n\r\n" % time.time())
            client.sendall(b"0\r\n\r\n")


@functools.cache
def servers(lab: Lab) -> list[str]:
    """Starts the servers and the peers, and gives the flags with which a box can reach them."""
    site = lab.folder("site")
    context = lab.certify(site, "api.test", "tunnel.test", "events.test")
    lab.shell("head -c 100 /dev/zero > small; head -c 1G /dev/urandom > big", site)
    (site / "nginx.conf").write_text(NGINX_CONFIG.format(site, NGINX))
    (site / "tinyproxy.conf").write_text(f"Port {TINYPROXY}\nListen 127.0.0.1\nLogLevel Critical\n")
    lab.serve(
        [f"{TOOLS}/servers/usr/sbin/nginx", "-e", "stderr", "-c", f"{site}/nginx.conf"], NGINX
    )
    lab.serve(["tinyproxy", "-d", "-c", f"{site}/tinyproxy.conf"], TINYPROXY)
    settings = ["stream_large_bodies=1m", f"ssl_verify_upstream_trusted_ca={site}/cert.pem"]
    options = [f"--set={setting}" for setting in settings]
    if MITMDUMP:
        listening = ["--listen-host=127.0.0.1", f"-p{MITMPROXY}"]
        lab.serve([MITMDUMP, "-q", *listening, *options], MITMPROXY)
    listener = context.wrap_socket(socket.create_server(("127.0.0.1", EVENTS)), server_side=True)
    threading.Thread(target=send_events, args=[listener], daemon=True).start()

    lab.shell(f"echo made-up-key-3b8e51c7d2 | {CORDON} secret set api")
    ports = {"api.test": NGINX, "tunnel.test": NGINX, "events.test": EVENTS}
    network = {
        "rules": [
            {"host": "api.test", "secret": "api"},
            {"host": "events.test", "secret": "api"},
            {"host": "tunnel.test", "tunnel": True},
        ],
        "hosts": {name: f"127.0.0.1:{port}" for name, port in ports.items()},
        "ca": [f"{site}/cert.pem"],
    }
    policy = {"secrets": {"api": {"env": "KEY"}}, "network": network}
    (site / "policy.yaml").write_text(json.dumps(policy))
    return ["--workspace-mode", "none", "--policy", f"{site}/policy.yaml"]


def curl(url: str, options: str = "") -> str:
    return f"curl -fsS --http1.1 {KEY_HEADER} {options} '{url}'"


def from_host(lab: Lab, path: str, proxy: int = 0) -> Callable[[], float]:
    ca = ".mitmproxy/mitmproxy-ca-cert.pem" if proxy == MITMPROXY else "site/cert.pem"
    options = f"--cacert {lab.home}/{ca}" + (f" -x 127.0.0.1:{proxy}" if proxy else "")
    return lab.self_timed([], curl(f"https://127.0.0.1:{NGINX}/{path}", options))


def event_delay(lab: Lab, prefix: list[str], command: str) -> Callable[[], float]:
    return lambda: float(lab.run([*prefix, "sh", "-c", f"{command} | python3 -c '{READ_EVENTS}'"]))


def measure_tier(lab: Lab, tier: str, has_goals: bool) -> None:
    small = f"small?[1-{REQUESTS}]"
    with lab.box("--tier", tier, *servers(lab)) as box:
        for work, path, goal in [
            ("2,000 small requests", small, 4),
            ("a 1 GiB download", "big", 3),
        ]:
            samplers = {
                "Cordon": lab.self_timed(box, curl(f"https://api.test/{path}")),
                "direct": from_host(lab, path),
            } | ({"mitmproxy": from_host(lab, path, MITMPROXY)} if has_goals and MITMDUMP else {})
            compare(f"{work}, brokered, {tier}", in_turns(samplers, 5), goal if has_goals else None)
        tunnels = {
            "Cordon": lab.self_timed(box, curl("https://tunnel.test/big")),
            "tinyproxy": from_host(lab, "big", TINYPROXY),
        }
        compare(f"a 1 GiB tunnel, {tier}", in_turns(tunnels, 3), 1.0 if has_goals else None)
        direct = curl(f"https://127.0.0.1:{EVENTS}/", f"-N --cacert {lab.home}/site/cert.pem")
        events = {
            "Cordon": event_delay(lab, box, curl("https://events.test/", "-N")),
            "direct": event_delay(lab, [], direct),
        }
        compare(f"the delay of a streamed event, {tier}", in_turns(events, 3))


def run(lab: Lab) -> None:
    measure_tier(lab, "process", has_goals=True)
    measure_tier(lab, "gvisor", has_goals=False)
