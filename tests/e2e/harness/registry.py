"""A container registry that only serves pulls, as handlers of an `upstream`.

registry = Registry(upstream, "registry.test", token_host="auth.test", blob_host="cdn.test")
registry.add("team/tool:1", [layer(busybox())])
policy = cordon.policy({"network": registry.network()})
cordon.run("true", "--image", "docker://registry.test/team/tool:1", "--policy", policy)
"""

import base64
import re
import secrets
from urllib.parse import parse_qs, urlsplit

from harness.images import MEDIA, Blobs

ROUTE = re.compile(r"/v2/(.+)/(manifests|blobs)/([^/]+)")


def refuse(request, status, code, message, headers=None):
    request.reply({"errors": [{"code": code, "message": message}]}, status, headers)


class Registry:
    """With a `token_host`, each pull needs a token from there. With a `blob_host`, blobs are
    redirected there. A `login`, "USER:PASSWORD", is needed for a token, or else every time."""

    def __init__(self, upstream, host="registry.test", token_host=None, blob_host=None, login=None):
        self.upstream, self.host, self.login = upstream, host, login
        self.token_host, self.blob_host = token_host, blob_host
        self.hosts = list(dict.fromkeys(filter(None, [host, token_host, blob_host])))
        self.blobs = Blobs()
        self.manifests = {}  # (repository, tag or digest): its descriptor
        self.tokens = {}  # token: its scopes
        upstream.on("/v2/", self.serve, host=host)
        if token_host:
            upstream.on("/token", self.serve_token, host=token_host)
        if blob_host:
            upstream.on("/registry-v2/", self.serve_redirected, host=blob_host)

    def network(self):
        """The `hosts` and `ca` keys that lead here. They allow nothing."""
        return self.upstream.network(*self.hosts)

    def add(self, name, layers, architectures=None, **options):
        """Publishes REPOSITORY[:TAG], and gives its digest. With `architectures`, that is an index
        of one image for each. The other options are those of Blobs.add_image."""
        repository, _, tag = name.partition(":")
        if architectures:
            parts = [
                self.blobs.add_image(layers, architecture=each, **options)
                | {"platform": {"os": "linux", "architecture": each}}
                for each in architectures
            ]
            index = {"schemaVersion": 2, "mediaType": MEDIA + "index.v1+json", "manifests": parts}
            top = self.blobs.add("index.v1+json", index)
        else:
            parts, top = [], self.blobs.add_image(layers, **options)
        self.manifests |= {(repository, each["digest"]): each for each in [*parts, top]}
        self.manifests[repository, tag or "latest"] = top
        return top["digest"]

    def is_logged_in(self, request):
        expected = "Basic " + base64.b64encode((self.login or "").encode()).decode()
        return not self.login or request.headers["authorization"] == expected

    def serve_token(self, request):
        if not self.is_logged_in(request):
            return refuse(request, 401, "UNAUTHORIZED", "incorrect username or password")
        token = secrets.token_hex(16)
        self.tokens[token] = parse_qs(urlsplit(request.path).query).get("scope", [])
        return request.reply({"token": token, "expires_in": 300})

    def challenge(self, request, repository):
        """The WWW-Authenticate header that the request gets, or None if it may go on."""
        if not self.token_host:
            return None if self.is_logged_in(request) else 'Basic realm="registry"'
        scopes = self.tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        scope = repository and f"repository:{repository}:pull"
        if scopes is not None and (not scope or any(each.startswith(scope) for each in scopes)):
            return None
        realm = f'Bearer realm="https://{self.token_host}/token",service="{self.host}"'
        return f'{realm},scope="{scope}"' if scope else realm

    def serve(self, request):
        route = ROUTE.fullmatch(urlsplit(request.path).path)
        repository, kind, reference = route.groups() if route else (None, None, None)
        if challenge := self.challenge(request, repository):
            headers = {"WWW-Authenticate": challenge}
            refuse(request, 401, "UNAUTHORIZED", "authentication required", headers)
        elif request.method not in ("GET", "HEAD"):
            refuse(request, 405, "UNSUPPORTED", "this registry only serves pulls")
        elif request.path == "/v2/":
            request.reply({}, headers={"Docker-Distribution-API-Version": "registry/2.0"})
        elif kind == "blobs" and reference in self.blobs:
            self.serve_blob(request, reference)
        elif kind == "manifests" and (found := self.manifests.get((repository, reference))):
            headers = {"Content-Type": found["mediaType"], "Docker-Content-Digest": found["digest"]}
            request.reply(self.blobs[found["digest"]], headers=headers)
        else:
            refuse(request, 404, "MANIFEST_UNKNOWN", "manifest unknown")

    def serve_blob(self, request, digest):
        if self.blob_host:
            place = f"https://{self.blob_host}/registry-v2/{digest}?signature=made-up"
            request.reply("", 307, {"Location": place})
        else:
            request.reply(self.blobs[digest], headers={"Docker-Content-Digest": digest})

    def serve_redirected(self, request):
        request.reply(self.blobs[urlsplit(request.path).path.rpartition("/")[2]])
