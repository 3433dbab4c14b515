"""Battles, votes and A/B tests on a running platform."""

import csv
import io
import json
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.background import wait_until
from support.models import save_tiny_model
from support.platform import platform
from support.program import free_port, slipway_json

PROMPTS = ["Hello", "Tell me a story", "¿Qué tal?"]
UP = ["--no-profile", "--threads", "1"]


def ship(running, model, name, voice):
    """The formatter gives each release replies of its own, which are the same every time."""
    submission = {
        "model_name": name,
        "model_repo": str(model),
        "target": "safetensors",
        "generation_params": {"temperature": 0, "max_output_tokens": 4},
        "formatter": {
            "user_template": "{user_name}: {message}\n",
            "bot_template": "{bot_name}: {message}\n",
            "response_template": f"{{bot_name}} {voice}",
        },
    }
    path = running.home.parent / "submission.json"
    path.write_text(json.dumps(submission))
    return running.ship(path)["submission_id"]


def reply(running, release, prompt):
    body = {"model": release, "messages": [{"role": "user", "content": prompt}]}
    return running.post("/v1/chat/completions", body)["choices"][0]["message"]["content"].strip()


def status(running, release):
    return running.get(f"/api/releases/{release}")["status"]


def vote_for(running, favourite, **request):
    """Plays a battle, and returns it with what the vote revealed."""
    battle = running.post("/api/battles", {"prompt": "Hello", **request}, status=201)
    liked = reply(running, favourite, "Hello")
    winner = {battle["reply_a"]: "model_a", battle["reply_b"]: "model_b"}.get(liked, "tie")
    return battle | running.post(f"/api/battles/{battle['id']}/vote", {"winner": winner})


def ended(running, test):
    wait_until(lambda: running.get(f"/api/ab/{test['id']}")["status"] not in ("queued", "running"))
    return running.get(f"/api/ab/{test['id']}")


@contextmanager
def judging(answer):
    """A chat server that calls `answer` with the two replies. Gives its URL and the requests that it has had."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked.append(body | {"authorization": self.headers["Authorization"]})
            replies = body["messages"][0]["content"].split("[Reply A]\n")[1].split("\n\n[End]")[0]
            content = answer(*replies.split("\n\n[Reply B]\n"))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}#judge", asked
        finally:
            server.shutdown()


def preferring(running, *releases):
    """An answer that ranks these releases' replies in this order, and all others after them."""
    ranks = {reply(running, release, prompt): rank for rank, release in enumerate(releases) for prompt in PROMPTS}
    return lambda a, b: "A" if ranks.get(a, len(releases)) < ranks.get(b, len(releases)) else "Reply B is better."


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    path = tmp_path_factory.mktemp("prompts") / "prompts.csv"
    path.write_text("My prompts;\r\nID;Prompt\r\n" + "".join(f"1;{text}\r\n;\r\n" for text in PROMPTS), "utf-16")
    return path


@pytest.fixture(scope="module")
def arena(tmp_path_factory, tiny_llama):
    """bard-v1, bard-v2 and poet-v1, which every test leaves deployed."""
    with platform(tmp_path_factory.mktemp("arena") / "home", *UP, env={"SLIPWAY_JUDGE_API_KEY": "key"}) as running:
        ship(running, tiny_llama, "bard", "sings")
        assert "two deployed releases" in running.request("/api/battles", {}, status=400)
        ship(running, tiny_llama, "bard", "shouts")
        ship(running, tiny_llama, "poet", "whispers")
        yield running


def test_battles_are_blind_and_votes_give_the_ratings_that_rate_gives(arena, tmp_path):
    unrated = arena.cli_json("show", "poet")
    assert (unrated["num_battles"], unrated["win_ratio"], unrated["celo_rating"]) == (0, None, None)
    blind = arena.request("/api/battles", {}, status=201)
    assert set(json.loads(blind)) == {"id", "conversation", "reply_a", "reply_b"}
    assert "-v1" not in blind

    battles = [vote_for(arena, "poet-v1", models=["poet", "bard-v2"]) for _ in range(24)]
    assert {battle["model_a"] for battle in battles} == {"poet-v1", "bard-v2"}
    assert {battle[battle["winner"]] for battle in battles} == {"poet-v1"}
    chosen = [vote_for(arena, "poet-v1") for _ in range(6)]
    assert any("bard-v1" in (battle["model_a"], battle["model_b"]) for battle in chosen)

    board = arena.get("/api/leaderboard")
    (tmp_path / "battles.csv").write_text(arena.request("/api/battles.csv"))
    rated = slipway_json("rate", tmp_path / "battles.csv")
    assert board["battles"] == rated["battles"] == 30
    fields = ["submission_id", "celo_rating", "celo_low", "celo_high", "num_battles", "num_wins"]
    for row, model in zip(board["models"], rated["models"], strict=True):
        expected = [model[field] for field in ["name", "rating", "low", "high", "battles", "wins"]]
        record = arena.cli_json("show", model["name"])
        assert [row[field] for field in fields] == [record[field] for field in fields] == pytest.approx(expected)
    assert [board["models"][0][field] for field in ["rank", "submission_id", "win_ratio"]] == [1, "poet-v1", 1]


def test_a_battle_takes_one_vote(arena):
    before = arena.get("/api/leaderboard")["battles"]
    path = f"/api/battles/{arena.post('/api/battles', {'prompt': 'Hi'}, status=201)['id']}/vote"
    assert "model_a, model_b, tie" in arena.request(path, {"winner": "left"}, status=400)

    def counts(_):
        try:
            return bool(arena.post(path, {"winner": "tie (bothbad)"}))
        except AssertionError as refusal:
            return "status 409" not in str(refusal)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(counts, range(8))) == 1
    assert arena.get("/api/leaderboard")["battles"] == before + 1
    arena.request("/api/battles/unknown/vote", {"winner": "tie"}, status=404)


@pytest.mark.parametrize(
    ("path", "body", "code", "words"),
    [
        ("/api/battles", {"mesages": []}, 400, "has no conversation"),
        ("/api/battles", {"models": ["bard", "bard-v1"]}, 400, "two different releases"),
        ("/api/battles", {"models": ["bard", "nobody"]}, 404, "nobody"),
        ("/api/leaderboard?votes=cats", None, 400, "people or judges"),
        ("/api/ab", {"challenger": "bard", "champion": "bard-v1"}, 400, "both bard-v1"),
        ("/api/ab", {"challenger": "poet", "champion": "bard", "promot": True}, 400, "promot"),
        ("/api/ab", {"challenger": "poet", "champion": "bard", "judge": "./judge"}, 400, "may name a path"),
        ("/api/ab", {"challenger": "poet", "champion": "bard", "judge": "http://127.0.0.1:1"}, 400, "JUDGE_API_KEY"),
        ("/api/ab/99", None, 404, "no A/B test 99"),
    ],
)
def test_wrong_requests(arena, path, body, code, words):
    assert words in arena.request(path, body, status=code)


def test_text_stays_text_in_the_export(arena):
    prompt = "=1+1,\"'); DROP TABLE battles; --\r\n<b>é"
    battle = arena.post("/api/battles", {"prompt": prompt}, status=201)
    with closing(sqlite3.connect(arena.home / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE battles SET reply_a = ? WHERE id = ?", [prompt, battle["id"]])
    arena.post(f"/api/battles/{battle['id']}/vote", {"winner": "tie"})
    *_, last = csv.DictReader(io.StringIO(arena.request("/api/battles.csv").removeprefix("\ufeff"), newline=""))
    assert json.loads(last["conversation"])["messages"][0]["content"] == prompt
    assert last["reply_a"] == "'" + prompt


def test_a_judge_is_asked_in_both_orders_and_rated_apart(arena, prompts):
    people = arena.get("/api/leaderboard")
    with judging(preferring(arena, "bard-v2")) as (url, asked):
        test = arena.cli_json("ab", "bard-v2", "bard", "--judge", url, "--prompts", prompts)
    assert [test[field] for field in ["outcome", "wins", "losses", "ties", "promoted"]] == ["win", 8, 0, 0, None]
    assert len(asked) == 16
    assert {(request["model"], request["authorization"]) for request in asked} == {("judge", "Bearer key")}
    assert all(any(text in request["messages"][0]["content"] for request in asked[:6]) for text in PROMPTS)
    assert arena.get("/api/leaderboard") == people
    assert arena.get("/api/leaderboard?votes=judges")["models"][0]["submission_id"] == "bard-v2"
    assert arena.cli_json("show", "bard-v2")["judged"]["num_wins"] == 8
    assert arena.request("/api/battles.csv?votes=judges").count(url) == 8
    assert arena.cli_json("show", "bard")["submission_id"] == "bard-v1"


def test_a_judge_that_favours_a_side_finds_no_difference(arena, prompts):
    with judging(lambda a, b: "A") as (url, _):
        flags = ["--judge", url, "--prompts", prompts, "--max-battles", 10, "--promote"]
        result = arena.cli("ab", "poet", "bard", *flags)
    assert "after 10 battles (--max-battles)" in result.stderr
    shown = result.stdout
    assert "no_difference" in shown
    assert "0 wins, 0 losses, 10 ties" in shown
    assert "3 prompts were reused" in shown
    assert status(arena, "poet-v1") == status(arena, "bard-v1") == "deployed"


def test_a_useless_judge_fails_the_test_and_frees_the_releases(arena, tmp_path):
    with judging(lambda a, b: "Both are lovely") as (url, _):
        cases = [(url, 1, "does not answer"), (f"http://127.0.0.1:{free_port()}", 3, "cannot reach")]
        for judge, code, words in [*cases, (tmp_path / "missing", 2, "missing")]:
            test = arena.cli_json("ab", "poet", "bard", "--judge", judge, "--promote", status=code)
            assert (test["status"], test["outcome"]) == ("failed", None)
            assert words in test["reason"]
            assert status(arena, "poet-v1") == status(arena, "bard-v1") == "deployed"


def test_a_local_chat_model_judges_and_a_prompt_that_is_too_long_is_skipped(arena, tiny_llama, tmp_path):
    (tmp_path / "prompts.txt").write_text("Hello\n" + "word " * 2000)
    flags = ["--judge", tiny_llama.name, "--prompts", tmp_path / "prompts.txt", "--max-battles", 2]
    test = arena.cli_json("ab", "poet", "bard", *flags, cwd=tiny_llama.parent)
    assert (test["outcome"], test["battles"], test["unreadable"]) == ("no_difference", 2, 0)
    assert test["skipped"] >= 1
    assert "prompt 2 is skipped" in arena.cli("logs", "poet").stdout


def test_a_reward_model_judges(arena, tmp_path):
    from support.classifiers import classifier_model

    (tmp_path / "prompts.txt").write_text("Hello")
    flags = ["--judge", classifier_model(), "--prompts", tmp_path / "prompts.txt"]
    one, two = arena.cli_json("ab", "poet", "bard", *flags), arena.cli_json("ab", "bard", "poet", *flags)
    assert {one["outcome"], two["outcome"]} == {"win", "loss"}
    won = one if one["outcome"] == "win" else two
    assert f"slipway promote {won['challenger']}" in arena.cli("ab", won["challenger"], won["champion"], *flags).stdout


def test_people_decide_a_test_without_a_judge(arena):
    test = arena.cli_json("ab", "poet", "bard", "--detach")
    other = arena.cli_json("ab", "bard-v2", "bard", "--detach")
    assert arena.cli_json("ab", "poet", "bard", "--detach")["id"] == test["id"]
    assert "--cancel" in arena.cli("ab", "bard", "poet", status=2).stderr
    assert "--force" in arena.cli("deactivate", "poet", status=2).stderr
    vote_for(arena, "poet-v1", models=["poet", "bard-v2"])
    for _ in range(9):
        vote_for(arena, "bard-v1", models=["poet", "bard"])
    assert [ended(arena, test)[field] for field in ["outcome", "wins", "losses"]] == ["loss", 0, 8]
    assert (status(arena, "poet-v1"), status(arena, "bard-v1")) == ("deployed", "protected")
    assert arena.cli_json("ab", "bard", "bard-v2", "--cancel")["id"] == other["id"]
    assert status(arena, "bard-v1") == status(arena, "bard-v2") == "deployed"


def test_a_base_model_continues_a_transcript_and_is_replaced_if_it_cannot_reply(arena, tmp_path):
    model = save_tiny_model(tmp_path / "base", "gpt2", n_positions=128)
    base = arena.ship(model, "--to", "safetensors")["submission_id"]
    assert "base-v1: " in arena.request("/api/battles", {"prompt": "word " * 200, "models": [base, "poet"]}, status=400)
    for _ in range(4):
        battle = vote_for(arena, "poet-v1", prompt="word " * 200)
        assert base not in (battle["model_a"], battle["model_b"])
    battle = vote_for(arena, "poet-v1", models=[base, "poet"], max_tokens=4)
    assert battle["reply_a" if battle["model_a"] == base else "reply_b"]
    arena.cli("deactivate", base)


def test_votes_and_tests_survive_sigkill_and_winners_take_the_name(tmp_path, tiny_llama, prompts):
    home, go_on, answered = tmp_path / "home", threading.Event(), []

    def answer(a, b):
        answered.append(a)
        if len(answered) > 6:
            go_on.wait(300)
        return prefer(a, b)

    with judging(answer) as (url, asked):
        with platform(home, *UP) as first:
            for name, voice in [("bard", "sings"), ("poet", "whispers"), ("bard", "shouts")]:
                ship(first, tiny_llama, name, voice)
            prefer = preferring(first, "poet-v1", "bard-v2")
            flags = ["--judge", url, "--prompts", prompts, "--promote", "--detach"]
            tests = [first.cli_json("ab", challenger, "bard", *flags) for challenger in ["poet", "bard-v2"]]
            wait_until(lambda: len(asked) == 7)
            assert first.get(f"/api/ab/{tests[1]['id']}")["status"] == "queued"
            assert status(first, "bard-v2") == "protected"
            waiting = first.post("/api/battles", {}, status=201)
            voted = vote_for(first, "poet-v1", models=["poet", "bard"])
            first.process.send_signal(signal.SIGKILL)
            first.process.wait()
        assert slipway_json("show", "poet", env={"SLIPWAY_HOME": home})["num_wins"] == 1
        go_on.set()

        with platform(home, *UP) as second:
            second.request(f"/api/battles/{voted['id']}/vote", {"winner": "tie"}, status=409)
            second.post(f"/api/battles/{waiting['id']}/vote", {"winner": "tie"})
            assert second.get("/api/leaderboard")["battles"] == 2
            won, lost = (ended(second, test) for test in tests)
            assert [won[field] for field in ["outcome", "wins", "promoted"]] == ["win", 8, "poet-v1"]
            assert [lost[field] for field in ["outcome", "champion", "promoted"]] == ["loss", "poet-v1", "poet-v1"]
            assert len(asked) == 2 * 16 + 1
            assert [status(second, each) for each in ["poet-v1", "bard-v1", "bard-v2"]] == [
                "deployed",
                *["inactive"] * 2,
            ]
            assert reply(second, "bard", "Hello") == reply(second, "poet-v1", "Hello")
            assert "inactive" in second.cli("ab", "bard-v1", "poet", status=2).stderr

            second.cli("redeploy", "bard-v2")
            test = second.cli_json("ab", "bard-v2", "poet", "--detach")
            second.cli("teardown", "bard-v2", "--force")
            assert ended(second, test)["reason"].startswith("bard-v2 became")
            assert status(second, "poet-v1") == "deployed"
            assert second.cli_json("show", "bard-v2")["judged"]["num_battles"] == 8
