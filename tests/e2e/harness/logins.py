"""Made-up subscription logins, and a token endpoint whose refresh tokens work once."""

import base64
import json
import threading
import time

ENDPOINTS = {
    "claude": ("platform.claude.com", "/v1/oauth/token"),
    "codex": ("auth.openai.com", "/oauth/token"),
}
ACCOUNT = "made-up-account"


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


class Provider:
    """Serves a profile's token endpoint on `upstream`. `access` and `refresh` are the live pair."""

    def __init__(self, upstream, profile="claude"):
        self.upstream, self.profile, self.secret = upstream, profile, f"{profile}-login"
        self.host, path = ENDPOINTS[profile]
        self.lifetime = 3600
        self.issued = 0
        self.lock = threading.Lock()
        self.open = threading.Event()  # clear it to hold the answers back
        self.open.set()
        upstream.on(path, self.answer, host=self.host)

    def issue(self, lifetime):
        self.issued += 1
        self.expires = int(time.time()) + lifetime
        self.refresh = f"made-up-refresh-{self.issued}"
        self.access = f"made-up-access-{self.issued}"
        if self.profile == "codex":
            self.access = jwt(exp=self.expires, n=self.issued)

    def answer(self, request):
        with self.lock:
            if request.json()["refresh_token"] != self.refresh:
                return request.reply({"error": "invalid_grant"}, status=400)
            self.issue(self.lifetime)
            tokens = {"access_token": self.access, "refresh_token": self.refresh}
        self.open.wait()
        request.reply(tokens | ({"expires_in": self.lifetime} if self.profile == "claude" else {}))

    def requests(self):
        return self.upstream.seen(self.host)

    def sign_in(self, machine, lifetime=-60):
        """Writes the agent's own file, and returns its path. By default the token has ended."""
        self.issue(lifetime)
        if self.profile == "claude":
            path = ".claude/.credentials.json"
            login = {"accessToken": self.access, "refreshToken": self.refresh}
            more = {"expiresAt": self.expires * 1000, "scopes": ["user:inference", "user:profile"]}
            content = {"claudeAiOauth": login | more}
        else:
            path = ".codex/auth.json"
            login = {"access_token": self.access, "refresh_token": self.refresh}
            tokens = login | {"id_token": jwt(), "account_id": ACCOUNT}
            content = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens}
        return machine.write(machine.home / path, json.dumps(content, indent=2), 0o600)

    def sign_in_and_import(self, machine, lifetime=-60):
        path = self.sign_in(machine, lifetime)
        machine("secret", "import", self.profile)
        return path
