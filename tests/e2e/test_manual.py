"""The manual's links resolve, its reference is complete, and its commands work."""

import json
import os
import re
import shutil
from contextlib import closing
from functools import cache

import pytest

from support.hub import contents
from support.markdown import PAGES, anchors, blocks, links, shell_commands, slipway_arguments
from support.models import SMOLLM, SST2
from support.network import server_program
from support.program import ROOT, SLIPWAY, slipway
from support.reader import Reader
from support.writable_hub import TOKEN

DOCS, EXAMPLES = ROOT / "docs", ROOT / "examples"
MODEL = EXAMPLES / "run/checkpoint-600"


@cache
def command_names():
    names = re.findall(r"^  ([a-z]+)  ", slipway("--help").stdout, re.MULTILINE)
    assert {"ab", "convert", "verify"} <= set(names)
    return names


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_the_index_lists_every_page():
    listed = {link.partition("#")[0] for link in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_reference_lists_exactly_the_commands():
    listed = re.findall(r"^\| \[`([a-z]+)\b", (DOCS / "commands.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(command_names())


def test_every_flag_is_in_the_manual():
    flag = re.compile(r"--[a-z][a-z-]*")
    named = {name for page in PAGES for name in flag.findall(page.read_text())}
    missing = {name: set(flag.findall(slipway(name, "--help").stdout)) - named for name in command_names()}
    assert {name: flags for name, flags in missing.items() if flags} == {}


def parses(arguments):
    """Two unknown flags at the end keep the command from running, even if a flag takes one of them as its value. The
    parser looks for unknown words last, so if it names only these, it has accepted the rest."""
    message = slipway(*arguments, "--stop", "--stop", status=2).stderr
    return "not expected: --stop --stop;" in message


def test_every_command_line_parses():
    for wrong in ("launch", "convert a", "convert a b c", "convert a b --target x", "convert a b --to", "scale a N"):
        assert not parses(wrong.split()), wrong
    calls = [
        (page.name, arguments)
        for page in PAGES
        for block in blocks(page.read_text())
        for command in shell_commands(*block)
        for arguments in slipway_arguments(command)
        if not {"--help", "--version"} & set(arguments)
    ]
    assert len(calls) > 60
    assert [call for call in calls if not parses(call[1])] == []


def test_the_examples_are_small():
    assert sum(path.stat().st_size for path in EXAMPLES.rglob("*") if path.is_file()) < 2_000_000


@pytest.fixture
def reader(s3, hub, tmp_path):
    """Is in a network of its own, where port 8080 is free and only the stand-in Hub and S3 answer. The example models
    are on that Hub under the names of the real ones."""
    hub.publish(SMOLLM, contents(MODEL))
    hub.publish("openai-community/gpt2", contents(MODEL))
    hub.publish(SST2, contents(EXAMPLES / "reward"))
    folder = tmp_path / "work"
    shutil.copytree(EXAMPLES, folder / "examples")
    (tmp_path / ".curlrc").write_text("fail-with-body\n")
    (tmp_path / "gitconfig").write_text("[user]\nname = Tests\nemail = tests@example.invalid\n")
    env = hub.env | s3.env | {name: None for name in os.environ if name.lower().endswith("_proxy")}
    env |= {"HF_TOKEN": TOKEN, "SLIPWAY_HOME": tmp_path / "home", "SLIPWAY_API_KEY": None, "CURL_HOME": tmp_path}
    env |= {"GIT_CONFIG_GLOBAL": tmp_path / "gitconfig", "GIT_CONFIG_NOSYSTEM": 1}
    env |= {"PATH": f"{SLIPWAY.parent}:{os.environ['PATH']}:{server_program('git-lfs').parent}"}
    with closing(Reader(folder, env)) as opened:
        yield opened


def test_the_first_screen_runs_as_its_transcript_shows(reader):
    screen = (ROOT / "README.md").read_text().partition("\n## ")[0]
    reader.follow(screen, lambda command: None if command.startswith("./dev test") else command)
    [transcript] = [text for language, text in blocks(screen) if not language]
    assert f"Serving {SMOLLM} at http://127.0.0.1:8080\n" in transcript
    [curl] = re.findall(r"^  (curl .*)$", transcript, re.MULTILINE)
    assert json.loads(reader.type(curl))["model"] == SMOLLM


def test_the_whole_job_runs_offline(reader, hub):
    reader.follow((ROOT / "README.md").read_text().partition("\n## The whole job\n")[2])
    assert "Step 600 is" in reader.output_of("slipway eval")
    assert re.search(r"^outcome +win$", reader.output_of("slipway ab"), re.MULTILINE)
    assert json.loads(reader.type("slipway show harbour --json"))["submission_id"] == "harbour-v2"
    assert "harbour/model.onnx.data" in reader.type("git -C out/models lfs ls-files --name-only").split()
    assert reader.output_of("from openai").strip()
    question = {"model": "harbour", "temperature": 0, "messages": [{"role": "user", "content": "What is a slipway?"}]}
    reply = json.loads(reader.type(f"curl http://127.0.0.1:8080/v1/chat/completions -d '{json.dumps(question)}'"))
    assert reply["choices"][0]["message"]["content"].startswith("A slipway is a ramp on the shore")
    assert hub.front.requests == []


def test_each_example_submission_runs(reader):
    reader.follow((EXAMPLES / "README.md").read_text(), lambda command: command != "slipway down" and command)
    reply = json.loads(reader.output_of("curl"))
    assert (reply["ranked_by"], len(reply["candidates"])) == ("reward_model", 4)
    assert json.loads(reader.type("slipway ship examples/chaiverse.yaml --json"))["status"] == "deployed"


def furnish(reader, hub):
    """Adds the files that the pages speak of."""
    import torch
    from safetensors.torch import load_file

    folder = reader.folder
    for name in ("BASE", "release", *(f"run/checkpoint-{step}" for step in (600, 700, 800, 900, 6750))):
        shutil.copytree(MODEL, folder / name)
    for name in ("ADAPTER", "adapter"):
        shutil.copytree(EXAMPLES / "adapter", folder / name)
    (folder / "storyteller.yaml").write_text("model_name: storyteller\nmodel_repo: ./run/checkpoint-6750\n")
    reader.type("git init ../model-repo")
    pickled = shutil.copytree(MODEL, folder.parent / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(load_file(MODEL / "model.safetensors"), pickled / "pytorch_model.bin")
    hub.publish("org/name", contents(pickled))


def as_runnable(command):
    """A page's conversions are often alternatives with one OUT. The example run has no ZeRO shards."""
    return None if "--master-weights" in command else re.sub(r"^slipway convert ", r"\g<0>--force ", command)


@pytest.mark.parametrize(
    "page",
    [
        "convert",
        "choosing-a-target",
        "onnx",
        "merging",
        "sources",
        "hub",
        "publish",
        "s3-and-git",
        "serve",
        "ship",
        "platform",
    ],
)
def test_a_task_page_runs(reader, hub, page):
    furnish(reader, hub)
    if page == "choosing-a-target":
        shutil.copytree(MODEL, reader.folder / "model")
    reader.outputs.clear()
    reader.follow((DOCS / f"{page}.md").read_text(), as_runnable)
    assert reader.outputs
