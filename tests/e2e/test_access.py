"""Who may call the platform, from where, and which paths they may name."""

import http.client
import json
import re
import shutil
import stat
from contextlib import closing

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.platform import platform
from support.program import slipway, slipway_json
from support.releases import WIDTH, save_byte_model
from support.server import Server

CHAT = {"model": "tiny", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2}
OWNER = """o'wner "<b>"); DROP TABLE keys;-- é"""


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    for name in "allowed/tiny", "allowed-not/tiny":
        save_byte_model(folder / name)
    (folder / "allowed/link").symlink_to(folder / "allowed-not")
    return folder


@pytest.fixture(scope="module")
def open_up(disk):
    with platform(disk / "open-home", "--no-profile") as running:
        running.ship(disk / "allowed/tiny")
        yield running


@pytest.fixture(scope="module")
def keyed(disk):
    env = {"SLIPWAY_HOME": disk / "keyed-home"}
    admin = slipway_json("key", "add", OWNER, "--role", "admin", env=env)["key"]
    flags = ["--allow-host", "Models.example", "--allow-folder", disk / "allowed", "--api-key", "shared-secret"]
    with platform(env["SLIPWAY_HOME"], "--no-profile", *flags, env={"SLIPWAY_ENGINE_API_KEY": "ours"}) as running:
        running.admin, running.user = bearer(admin), bearer(running.cli("key", "add", "app").stdout.strip())
        running.ship(disk / "allowed-not/tiny")
        yield running


def operations(up):
    for path, methods in up.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            yield path.replace("{id}", "tiny-v1"), {} if method == "post" else None, operation


def test_loopback_needs_no_key_and_takes_a_placeholder(open_up):
    assert open_up.get("/api/me").items() >= {"owner": None, "role": "admin", "keys_required": False}.items()
    assert open_up.client("unused").chat.completions.create(**CHAT).model == "tiny"
    issued = open_up.cli_json("key", "add", "app")
    assert open_up.get("/api/me", headers=bearer(issued["key"]))["owner"] == "app"
    open_up.post("/api/releases/tiny/teardown", {}, headers=bearer(issued["key"]), status=403)
    open_up.cli("key", "revoke", issued["id"])
    open_up.post("/v1/chat/completions", CHAT, headers=bearer(issued["key"]), status=401)


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9", "127.0.0.1:1234", "[::1]:80"])
def test_its_own_names_and_pages_are_served(open_up, host):
    open_up.post("/v1/chat/completions", CHAT, headers={"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example@localhost"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
    ids=str,
)
def test_another_sites_page_can_do_nothing(open_up, headers):
    for path, body, _ in operations(open_up):
        refusal = json.loads(open_up.request(path, body, headers=headers, status=403))
        assert re.search("Host|Origin", refusal["error"]["message"])
    assert open_up.get("/api/releases/tiny")["status"] == "deployed"


def test_a_refused_body_is_not_read_as_the_next_request(open_up):
    inner = b"POST /api/releases/tiny/deactivate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n"
    with closing(http.client.HTTPConnection(open_up.removeprefix("http://"))) as connection:
        connection.request("POST", "/api/releases", inner, {"Origin": "https://other.example"})
        refusal = connection.getresponse()
        refusal.read()
        assert (refusal.status, refusal.headers["X-Frame-Options"]) == (403, "DENY")
        assert not [name for name in refusal.headers if name.lower().startswith("access-control")]
        connection.request("GET", "/api/releases/tiny")
        assert json.load(connection.getresponse())["status"] == "deployed"


def test_a_proxys_name_is_served_once_it_is_allowed(keyed):
    keyed.get("/health", headers={"Host": "models.example", "Origin": "https://models.example"})
    keyed.get("/health", headers={"Origin": "https://models.example"})
    keyed.get("/health", headers={"Host": "other.example"}, status=403)
    keyed.get("/v1/models", headers=keyed.admin | {"Origin": "https://other.example"}, status=403)


def test_every_route_asks_for_its_role(keyed):
    open_to_all, users_may_post = set(), set()
    for path, body, operation in operations(keyed):
        if not operation["security"]:
            open_to_all.add(path)
            keyed.request(path, body)
            continue
        for headers in {}, bearer("wrong"), {"Authorization": "Basic shared-secret"}:
            keyed.request(path, body, headers=headers, status=401)
        if operation["security"] == [{"key": ["admin"]}]:
            for headers in keyed.user, bearer("shared-secret"):
                keyed.request(path, body, headers=headers, status=403)
        elif body is not None:
            users_may_post.add(path)
    assert open_to_all == {"/health", "/api/me"}
    chat = {"/v1/completions", "/v1/chat/completions", "/tokenize", "/apply-template"}
    assert chat <= users_may_post <= chat | {"/api/battles", "/api/battles/tiny-v1/vote"}
    for headers in keyed.user, keyed.admin, bearer("shared-secret"):
        keyed.post("/v1/chat/completions", CHAT, headers=headers)
    keyed.post("/api/shutdown", {}, headers=keyed.admin, status=403)


def test_me(keyed, disk):
    def me(headers):
        found = keyed.get("/api/me", headers=headers)
        assert found["keys_required"]
        return found["owner"], found["role"], found["source_folders"]

    assert me({}) == me(bearer("wrong")) == (None, None, [])
    assert me(keyed.user) == ("app", "user", [])
    assert me(keyed.admin) == (OWNER, "admin", [str(disk / "allowed")])


def test_a_key_works_at_once_is_kept_only_as_a_hash_and_ends_when_revoked(keyed):
    issued = keyed.cli_json("key", "add", "visitor")
    keyed.get("/v1/models", headers=bearer(issued["key"]))
    keyed.get("/v1/models", headers=bearer(issued["key"][:-1] + "x"), status=401)
    secret = issued["key"].rpartition("-")[2]
    assert not [path for path in keyed.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert secret not in keyed.cli("key", "revoke", issued["key"], status=2).stderr
    keyed.cli("key", "revoke", issued["id"])
    keyed.get("/v1/models", headers=bearer(issued["key"]), status=401)

    listed = [(key["owner"], key["role"], bool(key["revoked"])) for key in keyed.cli_json("key", "list")["keys"]]
    assert listed == [(OWNER, "admin", False), ("app", "user", False), ("visitor", "user", True)]
    table = keyed.cli("key", "list").stdout
    assert issued["id"] in table
    assert secret not in table + keyed.process.log()
    for name in "platform.json", "ledger.db":
        assert stat.S_IMODE((keyed.home / name).stat().st_mode) == 0o600


def test_wrong_key_commands_and_flags_make_nothing(tmp_path):
    env = {"SLIPWAY_HOME": tmp_path / "home", "SLIPWAY_API_KEY": None}
    (tmp_path / "prompts.csv").write_text("id,words\n1,Hello\n")
    for arguments, words in [
        (["key", "add", "app", "--role", "root"], "user or admin"),
        (["key", "add", "a\nb"], "one line"),
        (["key", "add"], "key add OWNER"),
        (["key", "drop", "x"], "key revoke ID"),
        (["key", "revoke", "x"], "no keys"),
        (["up", "--host", "0.0.0.0"], "needs a key"),
        (["up", "--require-keys"], "needs a key"),
        (["up", "--allow-host", "models.example"], "needs a key"),
        (["up", "--allow-host", "https://models.example/"], "--allow-host"),
        (["up", "--allow-folder", tmp_path / "missing"], "not a folder"),
        (["up", "--safety-judge", "http://me:secret@127.0.0.1:1"], "no password"),
        (["up", "--engine", "http://me:secret@127.0.0.1:1"], "no user"),
        (["up", "--safety-prompts", tmp_path / "prompts.csv"], "no column named prompt"),
    ]:
        assert words in slipway(*arguments, env=env, status=2, timeout=60).stderr
    assert slipway_json("key", "list", env=env) == {"keys": []}
    assert not env["SLIPWAY_HOME"].exists()


def test_a_submission_over_the_network_is_its_keys_owners(keyed, disk):
    body = {"model_repo": str(disk / "allowed/tiny"), "model_name": "posted", "developer_uid": "someone else"}
    assert keyed.post("/api/releases", body, headers=keyed.admin, status=201)["developer_uid"] == OWNER
    keyed.wait_status("posted-v1", "deployed")


def test_paths_outside_the_allowed_folders_are_refused_alike(keyed, open_up, disk):
    before = keyed.cli_json("list")["releases"]
    messages = set()
    for path in "allowed-not/tiny", "allowed-not/missing", "allowed/link/tiny", "allowed/../allowed-not/tiny":
        source = f"{disk}/{path}"
        body = {"model_repo": source, "lora": source, "reward_repo": source, "average": [source]}
        problems = keyed.post("/api/releases", body, headers=keyed.admin, status=400)["error"]["fields"]
        assert {problem["field"] for problem in problems} == set(body)
        messages |= {problem["message"].replace(source, "") for problem in problems}
    assert len(messages) == 1
    assert len(keyed.cli_json("list")["releases"]) == len(before)
    refusal = open_up.post("/api/releases", {"model_repo": str(disk / "allowed/tiny")}, status=400)
    assert "--allow-folder" in refusal["error"]["message"]


def test_the_engines_key_goes_to_no_url_that_a_caller_names(keyed, open_up):
    def wrong_fields(up, engine, **options):
        body = {"engine": engine}
        return {
            problem["field"] for problem in up.post("/api/releases", body, status=400, **options)["error"]["fields"]
        }

    assert wrong_fields(keyed, "http://127.0.0.1:1", headers=keyed.admin) == {"model_repo", "engine"}
    assert wrong_fields(open_up, "http://127.0.0.1:1") == {"model_repo"}
    assert wrong_fields(open_up, "http://me:secret@127.0.0.1:1") == {"model_repo", "engine"}


def test_an_adapter_cannot_bring_in_a_base_from_outside(keyed, disk):
    adapter = disk / "allowed/adapter"
    adapter.mkdir()
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "target_modules": ["q_proj"]}
    config["base_model_name_or_path"] = str(shutil.copytree(disk / "allowed/tiny", disk / "base"))
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    prefix = "base_model.model.model.layers.0.self_attn.q_proj.lora_"
    factors = {f"{prefix}A.weight": np.full((1, WIDTH), 0.1, "f4"), f"{prefix}B.weight": np.full((WIDTH, 1), 0.1, "f4")}
    save_file(factors, adapter / "adapter_model.safetensors")
    keyed.post("/api/releases", {"model_repo": str(adapter)}, headers=keyed.admin, status=201)
    assert "--allow-folder" in keyed.wait_status("adapter-v1", "failed")["error"]
    assert keyed.ship(adapter)["status"] == "deployed"


def test_any_other_address_needs_keys_even_from_this_machine(network, tmp_path):
    key = slipway_json("key", "add", "app", env={"SLIPWAY_HOME": tmp_path})["key"]
    with network.entered(), platform(tmp_path, "--host", "0.0.0.0") as up:
        local = Server(up.replace("0.0.0.0", "127.0.0.1"))
        local.get("/v1/models", status=401)
        local.get("/v1/models", headers=bearer(key) | {"Host": "some-name.example"})
        local.get("/v1/models", headers=bearer(key) | {"Origin": "https://other.example"}, status=403)
        assert up.cli_json("list")["platform_running"]
