"""As much of GitHub and GitLab as the real gh and glab need to open a pull request.

Each keeps the repository org/ui, which git-http-backend serves. The user's programs reach it
by its name, with `variables`: these make the test server their proxy, and it dials nothing.
"""

import base64
import json
import re
from urllib.parse import unquote

from harness.machine import TOOLS, require
from harness.servers import git_backend

TOKEN = "made-up-forge-token-0123456789"
# With a name of this length, glab breaks its line between "already" and "exists".
PROJECT = "org/ui"


class Forge:
    def __init__(self, machine, upstream):
        """Makes the workspace a clone of the project, and logs the user in."""
        require((TOOLS / "forges").exists(), "gh and glab, which scripts/test installs")
        self.machine, self.upstream = machine, upstream
        self.site = f"https://{self.host}/{PROJECT}"
        self.pulls = []  # each with a title, body, head, base, state and url
        self.loses_reply = False  # to the next request that opens a pull request
        self.variables = {
            "https_proxy": f"http://{upstream.address}",
            "SSL_CERT_FILE": str(upstream.ca),
            "GIT_SSL_CAINFO": str(upstream.ca),
        }
        login = "Basic " + base64.b64encode(f"user:{TOKEN}".encode()).decode()
        upstream.on(f"{self.host}:443", self.tunnel)
        upstream.on(f"/{PROJECT}.git/", git_backend(machine, login), self.host)
        upstream.on("/api/", self.serve, self.host)

        machine.origin = machine.root / f"{PROJECT}.git"
        machine.commit({"README": "A project.\n"})
        machine.host(f"git remote set-url origin {self.site}.git")
        machine.write(machine.home / ".git-credentials", f"https://user:{TOKEN}@{self.host}\n")
        machine.env["PATH"] += f":{TOOLS}/forges/bin"
        self.log_in()

    def tunnel(self, request):
        request.write(request.head(200, {}))
        self.upstream.finish_request(request.socket, request.peer)
        request.hang_up()

    def serve(self, request):
        given = request.headers["private-token"] or request.headers.get("authorization", "")
        if given.split(" ")[-1] != TOKEN:
            return request.reply({"message": "Bad credentials"}, 401)
        return self.answer(request)

    def tip(self, branch):
        command = ["git", "-C", self.machine.origin, "rev-parse", "-q", "--verify", branch]
        return self.machine.execute(command, code=None).stdout.strip()

    def open_from(self, head):
        return [pull for pull in self.pulls if (pull["head"], pull["state"]) == (head, "OPEN")]

    def add(self, request, **pull):
        assert self.tip(pull["head"]) and self.tip(pull["base"]), "a branch was not pushed"
        number = len(self.pulls) + 1
        url = f"{self.site}/{self.page}/{number}"
        self.pulls.append(pull | {"number": number, "state": "OPEN", "url": url})
        if self.loses_reply:
            self.loses_reply = False
            request.hang_up()
        return self.pulls[-1]


class GitHub(Forge):
    host, page = "github.test", "pull"

    def log_in(self):
        hosts = {self.host: {"user": "user", "oauth_token": TOKEN}}
        self.machine.write(self.machine.home / ".config/gh/hosts.yml", json.dumps(hosts), 0o600)
        self.machine.write(self.machine.home / ".config/gh/config.yml", 'version: "1"\n')
        self.machine.env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}

    def answer(self, request):
        """Goes by the name of the GraphQL operation."""
        operations = {
            "Issue_fields": lambda *_: {"data": {"Issue": {"fields": []}}},
            "RepositoryInfo": self.repository,
            "PullRequestForBranch": self.for_branch,
            "PullRequestByNumber": self.by_number,
            "PullRequestCreate": self.create,
        }
        asked = request.json() if request.path == "/api/graphql" else {"query": request.path}
        name = re.search(r"(?:query|mutation) (\w+)|$", asked["query"])[1]
        if name not in operations:
            return request.reply({"message": f"the test server lacks {asked['query']}"}, 501)
        return request.reply(operations[name](request, asked.get("variables")))

    def describe(self, pull):
        names = {"headRefName": pull["head"], "baseRefName": pull["base"]}
        return names | {"id": "PR"} | {key: pull[key] for key in ("number", "state", "url")}

    def repository(self, _, variables):
        found = {"id": "R", "name": variables["name"], "owner": {"login": variables["owner"]}}
        found |= {"defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE"}
        return {"data": {"repository": found}}

    def for_branch(self, _, variables):
        nodes = [self.describe(pull) for pull in self.open_from(variables["headRefName"])]
        return {"data": {"repository": {"pullRequests": {"nodes": nodes}}}}

    def by_number(self, _, variables):
        pull = self.pulls[variables["pr_number"] - 1]
        return {"data": {"repository": {"pullRequest": self.describe(pull)}}}

    def create(self, request, variables):
        given = variables["input"]
        head, base = given["headRefName"].removeprefix("org:"), given["baseRefName"]
        if self.open_from(head):
            return {"errors": [{"message": f"A pull request already exists for org:{head}."}]}
        pull = self.add(request, title=given["title"], body=given["body"], head=head, base=base)
        return {"data": {"createPullRequest": {"pullRequest": {"id": "PR", "url": pull["url"]}}}}


class GitLab(Forge):
    host, page = "gitlab.test", "-/merge_requests"

    def log_in(self):
        settings = {"check_update": False, "telemetry": False}
        settings["hosts"] = {self.host: {"user": "user", "token": TOKEN}}
        path = self.machine.home / ".config/glab-cli/config.yml"
        self.machine.write(path, json.dumps(settings), 0o600)
        self.machine.env |= {"GLAB_CHECK_UPDATE": "false", "GLAB_SEND_TELEMETRY": "false"}

    def answer(self, request):
        path = unquote(request.path.partition("?")[0])
        route = request.method, re.sub(f"^/api/v4/projects/({PROJECT}|1)", "", path)
        if route == ("GET", ""):
            project = {"id": 1, "path_with_namespace": PROJECT, "default_branch": "main"}
            project |= {"web_url": self.site, "http_url_to_repo": f"{self.site}.git"}
            return request.reply(project | {"merge_requests_enabled": True})
        if route == ("POST", "/merge_requests"):
            return self.create(request, request.json())
        if found := re.fullmatch(r"GET /merge_requests/(\d+)", " ".join(route)):
            return request.reply(self.describe(self.pulls[int(found[1]) - 1]))
        return request.reply({"message": "404 Not Found"}, 404)

    def create(self, request, given):
        head, base = given["source_branch"], given["target_branch"]
        for pull in self.open_from(head):
            words = "Another open merge request already exists for this source branch"
            return request.reply({"message": [f"{words}: !{pull['number']}"]}, 409)
        body = given["description"]
        pull = self.add(request, title=given["title"], body=body, head=head, base=base)
        return request.reply(self.describe(pull), 201)

    def describe(self, pull):
        return {"id": 1, "iid": pull["number"], "state": "opened", "web_url": pull["url"]}
