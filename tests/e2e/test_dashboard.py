"""The dashboard in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.background import wait_until
from support.browser import chromium, tab
from support.platform import platform
from support.program import slipway_json

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
SHORT = {"max_output_tokens": 4, "best_of": 3}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def site(tiny_llama, tmp_path_factory):
    """Has two versions of `tiny`."""
    with platform(tmp_path_factory.mktemp("home"), "--allow-folder", tiny_llama.parent) as server:
        for _ in range(2):
            submission = {"model_repo": str(tiny_llama), "model_name": "tiny", "developer_uid": MARKUP}
            server.post("/api/releases", submission | {"generation_params": SHORT}, status=201)
        for version in (1, 2):
            server.wait_status(f"tiny-v{version}", "deployed")
        wait_until(lambda: server.get("/api/releases/tiny-v1")["profile"])
        yield server


@pytest.fixture
def page(browser, site):
    with tab(browser, site) as opened:
        yield opened


def test_an_empty_platform_asks_for_a_key_and_says_what_to_do_next(browser, tmp_path):
    key = slipway_json("key", "add", MARKUP, "--role", "user", env={"SLIPWAY_HOME": str(tmp_path)})["key"]
    with platform(tmp_path, "--require-keys") as server, tab(browser, server) as page:
        page.goto("/")
        page.get_by_label("Key").fill("wrong")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("not known")
        page.get_by_label("Key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#account")).to_contain_text(MARKUP)
        advice = {
            "Leaderboard": "No releases to rank yet",
            "Releases": "No releases yet",
            "Playground": "Nothing is being served",
            "Battle": "needs two deployed releases",
            "Submit": "needs an admin's key",
        }
        for name, words in advice.items():
            page.get_by_role("navigation").get_by_role("link", name=name).click()
            expect(page.locator(".empty")).to_contain_text(words)
        page.goto("/#/releases/absent")
        expect(page.locator(".empty")).to_contain_text("no release")


def test_the_form_marks_every_wrong_field_and_then_ships(page, site, tiny_llama):
    page.goto("/#/submit")
    for name, value in {"model_repo": str(tiny_llama), "model_name": MARKUP, "target": "gguf:q9"}.items():
        page.locator(f"[name={name}]").fill(value)
    page.get_by_label("Best of").fill("many")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator("[aria-invalid=true]")).to_have_count(2)
    assert len(site.get("/api/releases")["releases"]) == 2
    page.locator("[name=target]").fill("")
    page.get_by_label("Best of").fill("2")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("deployed")
    expect(page.get_by_role("log")).to_contain_text("stress check")
    expect(page.locator("main")).to_contain_text(f"answers as {MARKUP}")
    assert site.get("/api/releases")["releases"][0]["generation_params"] == {"best_of": 2}
    for action, status in [("Deactivate", "inactive"), ("Redeploy", "deployed"), ("Tear down", "torndown")]:
        page.get_by_role("button", name=action).click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(status)
    assert page.locator("main img, main b").count() == 0


def test_a_release_page_shows_what_was_measured_and_moves_the_name(page, site):
    record = site.get("/api/releases/tiny-v1")
    page.goto("/#/releases/tiny")
    expect(page.locator(".chart circle")).to_have_count(2 * len(record["profile"]["levels"]))
    expect(page.locator("main")).to_contain_text(f"{record['verification']['top1_agreement']:.1%}")
    expect(page.locator(".timeline")).to_contain_text(re.compile("fetch.*convert.*verify.*store.*deploy"))
    page.goto("/#/releases/tiny-v2")
    for action, then, target in [("Promote", "Roll back", "tiny-v2"), ("Roll back", "Promote", "tiny-v1")]:
        page.get_by_role("button", name=action).click()
        expect(page.get_by_role("button", name=then)).to_be_visible()
        assert site.get("/api/releases/tiny")["submission_id"] == target


def test_the_playground_shows_every_candidate_with_its_reward(page):
    page.goto("/#/playground/tiny-v1")
    page.get_by_label("Message").fill(MARKUP)
    with page.expect_response("**/v1/chat/completions") as exchange:
        page.get_by_label("Message").press("Enter")
    rewards = sorted((candidate["reward"] for candidate in exchange.value.json()["candidates"]), reverse=True)
    assert len(rewards) == 3
    expect(page.locator(".candidate code")).to_have_text([f"{reward:.3f}" for reward in rewards])
    expect(page.locator(".candidate").first).to_contain_text("chosen")
    expect(page.locator(".message.user")).to_have_text(MARKUP)
    expect(page.locator("summary")).to_contain_text("a weak guide")


def test_judges_votes_are_shown_as_theirs_until_a_person_votes(page, site, tiny_llama, tmp_path):
    (tmp_path / "prompts.txt").write_text("Hello")
    site.cli(
        "ab", "tiny-v2", "tiny-v1", "--judge", tiny_llama, "--prompts", tmp_path / "prompts.txt", "--max-battles", 1
    )
    assert re.search(r"^tiny-v1 .*\) by judges +1 by judges ", site.cli("list").stdout, re.MULTILINE)
    page.goto("/")
    expect(page.get_by_role("button", name="Judge models")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="People").click()
    expect(page.locator("main")).to_contain_text("Nobody has voted yet")
    page.goto("/#/releases/tiny-v1")
    expect(page.locator(".tiles")).to_contain_text(re.compile(r"Rating by judges\d+"))


def test_a_battle_is_blind_until_the_vote_which_reaches_the_leaderboard(page, site):
    page.goto("/#/battle")
    with page.expect_response("**/api/battles") as exchange:
        page.get_by_role("button", name="Start a battle").click()
    expect(page.get_by_role("button", name="A is better")).to_be_visible()
    assert "tiny-v" not in page.content() + json.dumps(exchange.value.json())
    page.get_by_role("button", name="A is better").click()
    winner = page.get_by_role("heading").filter(has_text="your pick").get_by_role("link").inner_text()
    assert site.get(f"/api/releases/{winner}")["num_wins"] == 1
    page.get_by_role("link", name="Leaderboard").click()
    expect(page.locator("tbody tr").first).to_contain_text(winner)
    expect(page.locator("tbody tr").first).to_contain_text(MARKUP)
    upper, lower = (point.bounding_box()["x"] for point in page.locator(".interval i").all())
    assert upper > lower


def test_every_page_fits_a_phone_and_follows_its_dark_theme(browser, site):
    pages = {"": "table", "releases": "table", "releases/tiny": ".chart", "playground": "form", "submit": "details"}
    with tab(browser, site, viewport={"width": 360, "height": 740}, color_scheme="dark") as page:
        for path, part in (pages | {"battle": "form"}).items():
            page.goto(f"/?{path}#/{path}")
            expect(page.locator(part).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 22)")
