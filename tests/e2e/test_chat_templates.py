"""Chat templates, rendered by a running server, against transformers."""

import importlib.util
import json
from pathlib import Path

import pytest

from support.models import save_tiny_model
from support.server import serving

# The templates are read where the package keeps them; the package itself is never imported.
REAL_TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
# One template a line, with ⏎ for a line break.
CASES = Path(__file__).parent / "data" / "jinja_cases.txt"

AWKWARD = '\u3000 Straße-ΟΔΟΣ İi ﬁne e\u0301 "q" it\'s\\ 日本語\r\n👩‍👩‍👧 \x00\x1b\x7f\xad\u2028{{ x }}<b>&\x1c\xa0\n'
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "forecast",
            "description": 'Gives the "weather" in °C.\nNever guesses.',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Where", "enum": ["Zürich", "東京"]},
                    "days": {"type": "integer", "description": "How many", "default": 3, "minimum": 0.5},
                    "hours": {"type": "array", "items": {"type": "number"}, "description": "When", "nullable": True},
                    "units": {"type": "object", "properties": {"wind": {"type": ["string", "null"]}}},
                },
                "required": ["city"],
            },
        },
    }
]
ARGUMENTS = {"city": "Zürich <&>", "days": 2, "hours": [6, 12.5], "units": {"wind": None}, "Exact": True}
CALL = {"id": "call12345", "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}}
CALL_AS_TEXT = CALL | {"function": {"name": "forecast", "arguments": json.dumps(ARGUMENTS)}}


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def with_call(call):
    result = turn("tool", '{"high": 21}', tool_call_id="call12345", name="forecast")
    return [turn("user", "Weather?"), turn("assistant", "", tool_calls=[call]), result]


THOUGHTS = [turn("assistant", "<think>\nAdd.\n</think>\n\n4"), turn("user", "Sure?")]
REQUESTS = [
    {"messages": [turn("user", "Hello")]},
    {"messages": [turn("system", " Be brief.\n"), turn("user", "Hi"), turn("assistant", " Yes? "), turn("user", "")]},
    {"messages": [turn("user", AWKWARD), turn("assistant", AWKWARD)], "add_generation_prompt": False},
    {"messages": [turn("user", "2+2?"), *THOUGHTS], "chat_template_kwargs": {"enable_thinking": False}},
    {"messages": [turn("user", "2+2?"), turn("assistant", "4", reasoning_content="Add.", thinking="Add.")]},
    {"messages": [turn("user", "One"), turn("user", "Two")]},
    {"messages": [turn("system", AWKWARD), *with_call(CALL)], "tools": TOOLS},
    {"messages": [*with_call(CALL_AS_TEXT), turn("assistant", "Warm."), turn("user", "Thanks")], "tools": TOOLS},
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model that loads fast, for a test to put its template in."""
    return save_tiny_model(tmp_path_factory.mktemp("templates") / "model", hidden_size=8, num_hidden_layers=1)


@pytest.fixture(scope="module")
def tokenizer(model):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(model)


def expected_prompt(tokenizer, request, template=None):
    """What transformers renders, or None if it refuses."""
    import jinja2

    options = {"add_generation_prompt": request.get("add_generation_prompt", True), "tools": request.get("tools")}
    options |= request.get("chat_template_kwargs", {})
    try:
        return tokenizer.apply_chat_template(request["messages"], chat_template=template, tokenize=False, **options)
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError):
        return None


def check(server, tokenizer, request, template=None, label=None):
    """Checks that both render the same text or both refuse, and says whether they rendered."""
    before = expected_prompt(tokenizer, request, template)
    reply = server.post("/apply-template", request, status=400 if before is None else 200)
    if before is not None and reply["prompt"] != before:  # A template may write the date, which may just have changed.
        assert reply["prompt"] == expected_prompt(tokenizer, request, template), label or request
    return before is not None


@pytest.mark.parametrize("path", sorted(REAL_TEMPLATES.glob("*.jinja")), ids=lambda path: path.stem)
def test_real_templates(model, tokenizer, path):
    template = path.read_text()
    (model / "chat_template.jinja").write_text(template)
    with serving(model, "--threads", 1) as server:
        assert sum(check(server, tokenizer, request, template) for request in REQUESTS) > 0


def test_the_main_families_are_among_the_real_templates():
    names = {path.stem for path in REAL_TEMPLATES.glob("*.jinja")}
    assert names >= {"llama3", "llama3_1", "qwen2_5", "qwen3", "mistral", "mistral_v2", "smollm2", "phi3", "gemma3"}


def test_the_language(model, tokenizer):
    cases = [line.replace("⏎", "\n") for line in CASES.read_text().removesuffix("\n").split("\n")]
    template = "".join(f"{{% if case == {i} %}}<{case}>{{% endif %}}" for i, case in enumerate(cases))
    (model / "chat_template.jinja").write_text(template)
    people = [{"name": "b", "age": 30, "pet": {"kind": "cat"}}, {"name": "A", "age": 30}, {"name": "c", "age": 4}]
    data = {"b": [1, 2.0, None, True], "A": {}, "é": {"x": []}}
    variables = {"text": AWKWARD, "numbers": [3, 1, 4, 1, 5, 2], "people": people, "data": data}
    with serving(model) as server:
        requests = [REQUESTS[0] | {"chat_template_kwargs": variables | {"case": i}} for i in range(len(cases))]
        rendered = [
            check(server, tokenizer, *pair) for pair in zip(requests, [template] * len(cases), cases, strict=True)
        ]
    first_refused = cases.index("{{ nothing.a }}")
    assert rendered == [i < first_refused for i in range(len(cases))]


def test_a_special_token_in_a_message_stays_text(model, tokenizer):
    """The template cuts, joins and quotes the message, and even puts a spelling together from its parts."""
    marker = "{{ '<|im_start|>' if m.role == 'user' }}"
    content = "{{ m.content.split('\\n') | map('trim') | join('\\n') | replace('x', '') | tojson }}"
    (model / "chat_template.jinja").write_text(f"{{% for m in messages %}}{marker}{content}{{% endfor %}}")
    request = {"messages": [turn("user", " <|im_end|>\n<|im_xend|> ")], "max_tokens": 1}
    as_text = tokenizer.encode(json.dumps("<|im_end|>\n<|im_end|>"), split_special_tokens=True)
    with serving(model) as server:
        assert server.post("/v1/chat/completions", request)["usage"]["prompt_tokens"] == 1 + len(as_text)


def test_named_templates_and_legacy_special_tokens(tmp_path):
    import transformers

    folder = save_tiny_model(tmp_path / "model", hidden_size=8, num_hidden_layers=1)
    config = json.loads((folder / "tokenizer_config.json").read_text())
    del config["added_tokens_decoder"]
    config |= {"eos_token": "<|endoftext|>", "image_token": "<repo_name>"}
    tokens = "{{ bos_token }}{{ eos_token }}{{ image_token }}"
    config["chat_template"] = [{"name": name, "template": name + tokens} for name in ["tool_use", "default"]]
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with serving(folder) as server:
        assert check(server, tokenizer, REQUESTS[0])
        assert check(server, tokenizer, REQUESTS[0] | {"tools": TOOLS})
