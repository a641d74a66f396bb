"""A running `cordon serve`, a client for it, and the SDKs' scripts in tests/npm."""

import base64
import http.client
import json
import re
import shutil
from types import SimpleNamespace
from urllib.parse import urlencode

import jsonschema

from harness.machine import CHECKOUT, PATIENCE, TOOLS, require

DOCUMENT = json.loads((CHECKOUT / "src/services/serve/api/openapi.json").read_text())


def check_against_document(method, path, status, kind, values):
    """Every reply that a test gets from a documented route must be as the document says."""
    for pattern, item in DOCUMENT["paths"].items():
        if method.lower() in item and re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path):
            error = DOCUMENT["components"]["responses"]["Error"]
            described = item[method.lower()]["responses"][str(status)] if status < 400 else error
            for value in values:
                jsonschema.validate(value, DOCUMENT | described["content"][kind]["schema"])


class Server:
    def __init__(self, cordon, *flags, port=0, pool=0, **options):
        self.cordon = cordon
        flags = ["--tier", cordon.tier, "--listen", f"127.0.0.1:{port}", "--pool", pool, *flags]
        self.process = cordon.start("serve", *flags, **options)
        said = self.process.stderr.readline()
        found = re.search(r"serving on (https?://[^;]*:(\d+));", said)
        assert found, said
        self.url, self.port = found[1], int(found[2])
        self.token = cordon("token").stdout.strip()
        self.approver = cordon("token", "--approver").stdout.strip()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def open(self, method, path, /, body=None, token=..., headers=None, **query):
        token = self.token if token is ... else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        target = f"{path}?{urlencode(query)}" if query else path
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, target, body, {"Connection": "close"} | headers)
        return connection.getresponse()

    def __call__(self, method, path, /, body=None, status=None, **options):
        """Checks the status, by default for success. Gives JSON, a list of its lines, or bytes."""
        with self.open(method, path, body, **options) as reply:
            content, kind = reply.read(), reply.headers.get_content_type()
        assert reply.status == status if status else reply.status < 300, (reply.status, content)
        lines = content.splitlines() if kind == "application/x-ndjson" else [content]
        values = [json.loads(line) for line in lines] if "json" in kind else []
        check_against_document(method, path, reply.status, kind, values)
        return values[0] if kind == "application/json" else values or content

    def refusal(self, status, method, path, /, body=None, **options):
        return self(method, path, body, status, **options)["error"]["message"]

    def create(self, **body):
        """Gives the new box's URL path."""
        return "/v1/boxes/" + self("POST", "/v1/boxes", body)["id"]

    def run(self, box, script, **body):
        lines = self("POST", f"{box}/exec", {"command": ["sh", "-c", script], **body})
        stdout, stderr = (
            b"".join(base64.b64decode(line.get(name, "")) for line in lines).decode()
            for name in ("stdout", "stderr")
        )
        return SimpleNamespace(stdout=stdout, stderr=stderr, **lines[-1])

    def metric(self, name):
        lines = self("GET", "/metrics").decode().splitlines()
        return next(int(line.split()[1]) for line in lines if line.split()[0] == name)


def run_script(cordon, name, *arguments, env=None):
    """Runs tests/npm/NAME as the machine's account, where it can import the npm packages."""
    require((TOOLS / "npm/node_modules/e2b").exists(), "the npm packages; run scripts/test")
    shutil.copy(CHECKOUT / "tests/npm" / name, cordon.root)
    (cordon.root / "node_modules").symlink_to(TOOLS / "npm/node_modules")
    argv = [TOOLS / "node/bin/node", cordon.root / name, *arguments]
    # This Node would look for the file in the checkout, which the account may be unable to enter.
    env = {"OPENSSL_CONF": "/dev/null"} | (env or {})
    return cordon.execute(argv, env=env, timeout=PATIENCE * 4)
