"""How the keys about models and MCP servers are merged, narrowed, stored and passed on."""

import json
import subprocess

import pytest
import yaml
from harness.machine import CHECKOUT
from harness.serving import Server
from harness.traffic import CURL

PROJECT = ".cordon.yaml"
DEFAULT_TOOLS = {"search": "allow", "code": "allow", "fetch": "deny", "mcp": "deny"}
EXAMPLE = """\
network:
  rules:
    - {host: llm.corp.example, secret: llm, protocol: openai}
models:
  allow: ["claude-*"]
  prices: {my-model: {input: 0.3, output: 15, cache_read: 0}}
mcp:
  tracker:
    url: "https://mcp.example.com/mcp?team=1"
    secret: tracker
    tools: {allow: ["search_*"], ask: [create_issue]}
  docs: {command: [npx, docs-server]}
limits: {tokens: 2_000_000, cost: 5}
"""


def rules(*items):
    return {"network": {"rules": list(items)}}


def tools(**settings):
    return {"models": {"tools": settings}}


def server(url, *allowed, **keys):
    return {"url": url, **keys} | ({"tools": {"allow": allowed}} if allowed else {})


def write_project(cordon, policy):
    return cordon.write(PROJECT, json.dumps(policy))


def write_own(cordon, policy):
    return cordon.write(cordon.config / "policy.yaml", json.dumps(policy))


def show(cordon, *arguments):
    return cordon.json("policy", "show", *arguments)


def protocols(shown):
    found = shown["network"]["rules"]
    return [(rule["host"], rule["protocol"]) for rule in found if "protocol" in rule]


def allowed_tools(shown, name):
    filters = shown["mcp"][name]["tools"]
    return [one["allow"] for one in (filters if isinstance(filters, list) else [filters])]


def test_one_source_is_shown_as_it_was_written(cordon):
    path = cordon.policy(EXAMPLE)
    shown, written = show(cordon, "--policy", path), yaml.safe_load(EXAMPLE)
    price = {"input": 0.3, "output": 15, "cache_read": 0, "cache_write": 0.3}
    assert shown["models"] == {
        "allow": ["claude-*"],
        "tools": DEFAULT_TOOLS,
        "prices": {"my-model": price},
    }
    assert shown["mcp"] == written["mcp"]
    assert (shown["limits"]["tokens"], shown["limits"]["cost"]) == (2_000_000, 5)
    assert set(shown["secrets"]) == {"llm", "tracker"}
    own = {"host": "mcp.example.com", "port": 443, "paths": ["/mcp"], "secret": "tracker"}
    own |= {"protocol": "mcp", "origin": f"{path}:8"}
    assert own.items() <= shown["network"]["rules"][1].items()


def test_what_is_shown_of_several_sources_is_a_policy_again(cordon):
    more = {"models": {"allow": ["x"]}, "mcp": {"tracker": {"tools": {"allow": ["y"]}}}}
    later = cordon.policy(more, "later.yaml")
    flags = ["--policy", cordon.policy(EXAMPLE), "--policy", later]
    text = cordon("policy", "show", *flags).stdout
    assert f"- [x]  # {later}:1\n" in text and f"- {{allow: [y]}}  # {later}:1\n" in text
    first, again = show(cordon, *flags), show(cordon, "--policy", cordon.policy(text, "again.yaml"))
    assert first["models"]["allow"] == [["claude-*"], ["x"]]
    assert (again["models"], again["mcp"]) == (first["models"], first["mcp"])
    assert protocols(again) == protocols(first)


def test_a_servers_rule_follows_it_and_its_secret_does_not(cordon):
    kept = server("https://old.test/kept")
    write_own(cordon, {"mcp": {"a": server("https://old.test/a", "x", secret="key"), "b": kept}})
    later = cordon.policy({"mcp": {"a": server("http://new.test")}})
    cordon.run("true", "--name", "b", "--policy", later)
    cordon.run("true", "--name", "b")
    shown = show(cordon, "b")
    found = [(r["host"], r["port"], r["paths"], r.get("secret")) for r in shown["network"]["rules"]]
    assert found == [("new.test", 80, ["/"], None), ("old.test", 443, ["/kept"], None)]
    assert allowed_tools(shown, "a") == [["x"]]


def test_a_later_source_cannot_move_a_filtered_server_into_the_box(cordon):
    write_own(cordon, {"mcp": {"a": server("https://a.test", "x"), "b": server("https://b.test")}})
    for name, code in (("a", 2), ("b", 0)):
        later = cordon.policy({"mcp": {name: {"command": ["bridge"]}}})
        cordon("policy", "show", "--policy", later, code=code)


def test_an_untrusted_file_only_tightens_until_it_is_trusted(cordon):
    write_own(cordon, {"limits": {"tokens": 100, "cost": 1}})
    asked = {"search": "ask", "code": "deny", "fetch": "ask", "mcp": "allow"}
    models = {"allow": ["a"], "tools": asked | {"web_fetch": "ask", "shell": "allow"}}
    project = rules({"host": "llm.test", "protocol": "openai", "paths": ["/v1/files"]}) | {
        "models": models | {"prices": {"a": {"input": 0, "output": 0}}},
        "mcp": {"a": server("https://a.test"), "b": {"command": ["b"]}},
        "limits": {"tokens": 200, "cost": 0.5},
    }
    write_project(cordon, project)
    shown = show(cordon)
    stricter = DEFAULT_TOOLS | {"search": "ask", "code": "deny", "web_fetch": "deny"}
    assert shown["models"] == {"allow": ["a"], "tools": stricter, "prices": {}}
    assert (shown["mcp"], shown["limits"]["tokens"], shown["limits"]["cost"]) == ({}, 100, 0.5)
    [rule] = shown["network"]["rules"]
    assert rule["protocol"] == "openai" and rule["only_narrows"] and "paths" not in rule
    cordon("why", "POST", "https://llm.test/v1/files", code=1)

    assert "prices" in cordon("trust").stdout
    shown = show(cordon)
    assert shown["models"]["tools"] == models["tools"] and shown["models"]["prices"]
    assert (set(shown["mcp"]), shown["limits"]["tokens"]) == ({"a", "b"}, 200)
    cordon("why", "POST", "https://llm.test/v1/files")

    write_project(cordon, tools(code="allow"))
    shown = show(cordon)
    assert shown["models"] == {"allow": ["a"], "tools": stricter, "prices": {}}
    assert protocols(shown) == [("llm.test", "openai")]


def test_a_denied_class_holds_against_an_earlier_type_name(cordon):
    write_own(cordon, tools(web_fetch="allow", shell="allow"))
    write_project(cordon, tools(search="allow"))
    assert show(cordon)["models"]["tools"]["web_fetch"] == "allow"
    write_project(cordon, tools(fetch="deny", shell="allow"))
    shown = show(cordon)["models"]["tools"]
    assert (shown["web_fetch"], shown["shell"]) == ("deny", "allow")


@pytest.mark.parametrize("is_later", [False, True])
def test_untrusted_tools_find_their_server_by_name_or_url(cordon, is_later):
    servers = {"mcp": {name: server(f"https://{name}.test/mcp", "*") for name in "abc"}}
    flags = ["--policy", cordon.policy(servers)] if is_later else []
    write_own(cordon, {} if is_later else servers)
    by_url = server("https://B.test:443/MCP/?x", "y")
    only_tools = {"tools": {"allow": ["x"]}}
    write_project(cordon, {"mcp": {"a": only_tools, "other": by_url, "absent": only_tools}})
    shown = show(cordon, *flags)
    assert {name: allowed_tools(shown, name) for name in shown["mcp"]} == {
        "a": [["*"], ["x"]],
        "b": [["*"], ["y"]],
        "c": [["*"]],
    }
    assert "no MCP server 'absent'" in cordon("policy", "show", *flags).stderr


def test_an_untrusted_file_cannot_give_a_host_a_second_protocol(cordon):
    flags = ["--policy", cordon.policy(rules({"host": "llm.test", "protocol": "anthropic"}))]
    write_project(cordon, rules(*({"host": h, "protocol": "mcp"} for h in ("llm.test", "b.test"))))
    assert protocols(show(cordon, *flags)) == [("b.test", "mcp"), ("llm.test", "anthropic")]
    assert "mcp is left out" in cordon("policy", "show", *flags).stderr
    write_project(cordon, rules({"host": "*.test", "protocol": "mcp"}))
    assert "speaks anthropic already" in cordon("policy", "show", *flags, code=2).stderr
    cordon("trust")
    assert len(protocols(show(cordon, *flags))) == 2
    write_project(cordon, rules({"host": "b.test", "protocol": "openai"}))
    assert "speaks openai already" in cordon("policy", "show", code=2).stderr


def test_the_project_around_a_workspace_restricts_it(cordon):
    cordon.commit({"part/file": ""})
    write_own(cordon, {"mcp": {"a": server("https://a.test")}} | tools(web_fetch="allow"))
    restrictions = {"mcp": {"a": {"tools": {"allow": ["x"]}}}} | tools(fetch="deny")
    write_project(cordon, restrictions | rules({"host": "llm.test", "protocol": "gemini"}))
    shown = show(cordon, "--workspace", "part")
    assert (allowed_tools(shown, "a"), shown["models"]["tools"]["web_fetch"]) == ([["x"]], "deny")
    assert ("llm.test", "gemini") in protocols(shown)


@pytest.mark.parametrize("write", [write_own, write_project])
def test_a_restart_tightens_what_no_later_source_set(cordon, write):
    first = {"mcp": {"a": server("https://a.test")}} | tools(code="allow", web_fetch="allow")
    cordon.run("true", "--name", "b", "--policy", cordon.policy(first), "--allow", "llm.test")
    now = rules({"host": "llm.test", "protocol": "openai"}) | {
        "models": {"allow": ["m"], "tools": {"search": "deny", "code": "deny", "fetch": "allow"}},
        "mcp": {"a": server("https://elsewhere.test", "x")},
        "limits": {"tokens": "1k"},
    }
    write(cordon, now)
    cordon.run("true", "--name", "b")
    shown = show(cordon, "b")
    assert shown["models"]["tools"] == DEFAULT_TOOLS | {"search": "deny", "web_fetch": "allow"}
    assert (shown["models"]["allow"], shown["limits"]["tokens"]) == (["m"], 1000)
    assert shown["mcp"] == {"a": {"url": "https://a.test", "tools": {"allow": ["x"], "ask": []}}}
    assert protocols(shown) == [("a.test", "mcp"), ("llm.test", "openai")]


def test_a_restart_with_the_same_files_changes_nothing(cordon):
    own = rules({"host": "llm.test", "protocol": "anthropic"}) | {"limits": {"tokens": 1}}
    write_own(cordon, own | tools(code="deny"))
    project = rules({"host": "llm.test", "protocol": "openai"}) | {"limits": {"tokens": 2}}
    write_project(cordon, project | tools(code="allow", fetch="deny", web_fetch="ask"))
    cordon("trust")
    cordon.run("true", "--name", "b")
    assert show(cordon, "b") == show(cordon, "--tier", cordon.tier)


@pytest.mark.parametrize("name", ["tokens", "cost"])
def test_a_budget_flag_that_cannot_take_effect_is_an_error(cordon, name):
    budget, host = [f"--{name}", "5"], ["--allow", "llm.test"]
    only_mcp = ["--policy", cordon.policy({"mcp": {"a": server("https://a.test")}}, "mcp.yaml")]
    for way_out in (host, ["--ask"], only_mcp):
        said = cordon.run("true", *budget, *way_out, code=125).stderr
        assert f"--{name} cannot take effect" in said
    model = ["--policy", cordon.policy(rules({"host": "llm.test", "protocol": "openai"}))]
    in_file = ["--policy", cordon.policy({"limits": {name: 5}}, "limit.yaml")]
    for flags in (budget, [*budget, *model], [*in_file, *host]):
        assert show(cordon, *flags)["limits"][name] == 5


def test_a_client_of_the_server_lowers_budgets_and_cannot_raise_them(cordon):
    model = cordon.policy(rules({"host": "llm.test", "protocol": "openai"}))
    served = Server(cordon, "--policy", model, "--tokens", "2M", "--cost", "5")
    for status, limits in ((403, {"tokens": "3M"}), (403, {"cost": 5.01}), (400, {"cost": -1})):
        served.refusal(status, "POST", "/v1/boxes", {"policy": {"limits": limits}})
    box = served.create(policy={"limits": {"tokens": 1000, "cost": 0.25}})
    limits = show(cordon, served("GET", box)["id"])["limits"]
    assert (limits["tokens"], limits["cost"]) == (1000, 0.25)


def test_a_clients_budget_that_cannot_take_effect_is_refused(cordon):
    served = Server(cordon, "--allow", "llm.test")
    wish = {"policy": {"limits": {"tokens": 1000}}}
    assert "cannot take effect" in served.refusal(400, "POST", "/v1/boxes", wish)


def test_a_learned_policy_keeps_protocols_and_the_servers_that_were_used(cordon, upstream):
    policy = upstream.policy({"host": "llm.test", "protocol": "openai"}, hosts=["used.test"])
    policy["mcp"] = {name: server(f"https://{name}.test/mcp", "x") for name in ("used", "idle")}
    policy["mcp"]["inside"] = {"command": ["npx", "docs-server"]}
    policy["models"] = {"allow": ["m"], "tools": {"code": "deny"}}
    script = f"{CURL} https://llm.test/v1/models https://used.test/mcp"
    cordon.run(script, "--policy", cordon.policy(policy), "--tokens", "1M", "--name", "b")
    text = cordon("policy", "learn").stdout
    learned = yaml.safe_load(text)
    assert protocols(learned) == [("llm.test", "openai"), ("used.test", "mcp")]
    assert (learned["models"], learned["limits"]) == (policy["models"], {"tokens": 1_000_000})
    assert list(learned["mcp"]) == ["used", "inside"]
    cordon("policy", "check", cordon.policy(text))
    cordon("rm", "b")
    assert list(cordon.json("policy", "learn", "b")["policy"]["mcp"]) == ["used"]


def test_a_box_can_send_a_secret_that_only_a_rule_or_a_server_names(cordon, upstream):
    rule = {"host": "llm.test", "protocol": "openai", "secret": "corp-llm"}
    servers = {"t": server("https://mcp.test/mcp", secret="tracker")}
    policy = cordon.policy(upstream.policy(rule, hosts=["mcp.test"], mcp=servers))
    for name in ("corp-llm", "tracker"):
        cordon("secret", "set", name, input=f"made-up-{name}")
    send = f'{CURL} -H "Authorization: Bearer $CORDON_PLACEHOLDER'
    script = f'{send}_CORP_LLM" https://llm.test/v1/models; {send}_TRACKER" https://mcp.test/mcp'
    cordon.run(script, "--policy", policy)
    assert upstream.header("llm.test", "authorization") == "Bearer made-up-corp-llm"
    assert upstream.header("mcp.test", "authorization") == "Bearer made-up-tracker"


@pytest.mark.parametrize("host", ["localhost", "llm.localhost", "127.0.0.1"])
def test_a_restriction_on_the_boxs_own_loopback_is_an_error(cordon, host):
    url = f"http://{host}:3000/mcp"
    for policy in (rules({"host": host, "protocol": "openai"}), {"mcp": {"a": server(url, "x")}}):
        said = cordon.run("true", "--policy", cordon.policy(policy), code=125).stderr
        assert "cannot take effect" in said and said.endswith('"127.0.0.1:PORT"}}\n')
    cordon.run("true", "--policy", cordon.policy({"mcp": {"a": server(url)}}))


def test_a_server_that_is_only_a_url_is_told_its_form(cordon):
    path = cordon.policy({"mcp": {"a": "https://mcp.test/mcp"}})
    assert "write a: {url: URL}" in cordon("policy", "check", path, code=2).stderr


def unpack(cordon, sample):
    subprocess.run(
        ["tar", "xzf", CHECKOUT / f"tests/samples/{sample}", "-C", cordon.home], check=True
    )
    [record] = cordon.state.glob("boxes/*/box.json")
    moved = {"workspace": str(cordon.workspace), "uid": cordon.uid}
    record.write_text(json.dumps(json.loads(record.read_text()) | moved))
    cordon.own(cordon.home)
    return record.with_name("policy.json")


def test_a_box_from_before_protocols_gets_them_on_its_profiles_rules(cordon):
    stored = unpack(cordon, "0.1-applied.tar.gz")
    shipped = [yaml.safe_load(path.read_text()) for path in (CHECKOUT / "profiles").glob("*.yaml")]
    parts = [part for profile in shipped for part in (profile, *profile.get("one_of", []))]
    wanted = {pair for part in parts if "network" in part for pair in protocols(part)}
    assert len(wanted) >= 4
    origins = ("/usr/lib/cordon/profiles/agent.yaml:1", "own.yaml:1")
    for origin, expected in zip(origins, (wanted, set()), strict=True):
        old = rules(*({"host": host, "origin": origin} for host in ["a.test", *dict(wanted)]))
        stored.write_text(json.dumps(json.loads(stored.read_text()) | old))
        assert set(protocols(show(cordon, "sample"))) == expected


def test_a_stored_policy_of_format_2_opens_whole(cordon):
    before = json.loads(unpack(cordon, "policy-2.tar.gz").read_text())
    cordon("apply", "sample", "--into", ".")
    cordon.run("true", "--name", "sample")
    shown = show(cordon, "sample")
    del shown["checkpoints"], shown["network"]["publish"], shown["agent"]["resume"]
    del shown["system"], shown["limits"]["cpus"]
    assert {"format": 2} | shown == before
    assert before["models"]["allow"] == [["a-*"], ["a-1"]] and before["mcp"]["tracker"]["tools"]


def test_a_stored_policy_of_format_3_opens_whole(cordon):
    stored = unpack(cordon, "policy-3.tar.gz")
    before = json.loads(stored.read_text())
    cordon("apply", "sample", "--into", ".")
    cordon.run("true", "--name", "sample")
    shown = show(cordon, "sample")
    del shown["system"], shown["limits"]["cpus"]
    assert {"format": 3} | shown == before
    assert before["network"]["publish"] and before["agent"]["resume"]["headless"]


def test_a_stored_policy_of_format_4_opens_whole_and_a_newer_one_does_not(cordon):
    stored = unpack(cordon, "policy-4.tar.gz")
    before = json.loads(stored.read_text())
    assert {"format": 4} | show(cordon, "sample") == before
    assert before["system"]["setup"]["network"]["rules"] and before["limits"]["cpus"] == 2
    stored.write_text(json.dumps(before | {"format": 5}))
    assert "newer Cordon" in cordon("policy", "show", "sample", code=None).stderr
