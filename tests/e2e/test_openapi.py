"""The OpenAPI description is valid, covers every route, and is true of what the routes answer."""

import json

import jsonschema
import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from support.platform import platform
from support.releases import save_byte_model


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openapi")
    with platform(folder / "home", "--no-profile", "--allow-folder", folder) as running:
        running.model = save_byte_model(folder / "tiny")
        running.description = running.get("/openapi.json")
        yield running


def call(up, path, body=None, subject="", status=200):
    """Checks the request and the answer against the description."""

    def check(value, described):
        if "$ref" in described:
            described = up.description["components"]["responses"][described["$ref"].rpartition("/")[2]]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": up.description["components"]})

    operation = up.description["paths"][path]["get" if body is None else "post"]
    if body and status < 400:
        check(body, operation["requestBody"])
    answer = json.loads(up.request(path.replace("{id}", str(subject)), body, status=status))
    check(answer, operation["responses"][str(status) if status < 400 else "default"])
    return answer


def test_it_is_valid_and_every_route_is_described(up):
    OpenAPIV31SpecValidator(up.description).validate()
    assert {"/v1/chat/completions", "/api/releases/{id}", "/api/battles/{id}/vote"} <= set(up.description["paths"])
    for path, methods in up.description["paths"].items():
        for operation in methods.values():
            assert operation.get("summary"), path
            assert len(operation["responses"]) > 1, path


def test_the_answers_are_as_described(up):
    submission = {"model_repo": str(up.model), "generation_params": {"top_k": 40, "stopping_words": ["\n"]}}
    for _ in range(2):
        up.wait_status(call(up, "/api/releases", submission, status=201)["submission_id"], "deployed")
    call(up, "/api/releases", {"replica": 2}, status=400)

    chat = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 3}
    call(up, "/v1/chat/completions", chat | {"best_of": 2, "return_candidates": True})
    call(up, "/v1/completions", {"model": "tiny-v2", "prompt": [1, 2]})
    call(up, "/tokenize", {"content": "Hello"})
    call(up, "/apply-template", chat)
    battle = call(up, "/api/battles", chat, status=201)
    call(up, "/api/battles/{id}/vote", {"winner": "tie (bothbad)"}, battle["id"])
    test = call(up, "/api/ab", {"challenger": "tiny-v2", "champion": "tiny-v1"}, status=201)
    call(up, "/api/ab/{id}", subject=test["id"])
    call(up, "/api/ab/{id}/cancel", {}, test["id"])
    for path in "/health", "/api/me", "/v1/models", "/api/releases", "/api/leaderboard", "/api/ab":
        call(up, path)
    for path in "/v1/models/{id}", "/api/releases/{id}", "/api/releases/{id}/logs", "/api/releases/{id}/flagged":
        call(up, path, subject="tiny")
    for action, body in [("promote", {}), ("scale", {"replicas": 1}), ("teardown", {"force": True})]:
        call(up, f"/api/releases/{{id}}/{action}", body, "tiny-v2")
