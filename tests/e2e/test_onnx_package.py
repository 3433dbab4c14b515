"""The files around an ONNX graph, as Microsoft's onnxruntime-genai reads them."""

import json
import os
import shutil

import pytest
import torch
import yaml
from transformers import AutoModelForCausalLM, AutoTokenizer

from support import vocabularies
from support.families import CONFIGS, FAMILIES, family_logits, family_model, family_tokens
from support.onnx_graph import Decoder, export, read_graph
from support.program import slipway

SAMPLE = "The harbour's tide rose 7 feet.\nNobody, said Zoë, had expected it."


@pytest.fixture(scope="module")
def genai():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # Loaded before torch, ONNX Runtime would bring in a C++ library too old for it.
    import onnxruntime_genai

    return onnxruntime_genai


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(family_model("llama"), tmp_path / "source")


def genai_config(folder):
    return json.loads((folder / "genai_config.json").read_text())


def load(genai, folder):
    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}))
    return genai.Model(config)


def reply(genai, model, prompt, most):
    """With the package's own settings."""
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(max_length=len(prompt) + most)
    generator = genai.Generator(model, parameters)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()[len(prompt) :]


def test_a_real_model_chats_as_in_transformers(genai, smollm, tmp_path):
    messages = [{"role": "user", "content": "What is the capital of France? Answer in one sentence."}]
    reference = AutoTokenizer.from_pretrained(smollm)
    wanted_prompt = reference.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    original = AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32)
    wanted = original.generate(**wanted_prompt, do_sample=False, max_new_tokens=40)[0].tolist()
    assert wanted[-1] == reference.eos_token_id

    model = load(genai, export(smollm, tmp_path / "out", "f32"))
    tokenizer = genai.Tokenizer(model)
    prompt = tokenizer.encode(tokenizer.apply_chat_template(json.dumps(messages), add_generation_prompt=True)).tolist()
    assert prompt == wanted_prompt["input_ids"][0].tolist()
    text = tokenizer.decode(reply(genai, model, prompt, 40))
    assert text == reference.decode(wanted[len(prompt) :], skip_special_tokens=True)
    assert "Paris" in text


@pytest.mark.parametrize("name", [*FAMILIES, "ministral", "longrope"])
def test_every_family_generates_what_transformers_would(genai, name, tmp_path):
    prompt = family_tokens(40)
    model = load(genai, export(family_model(name), tmp_path / "out", "f32"))
    tokens = reply(genai, model, prompt, 12)
    assert len(tokens) > 3
    assert tokens == family_logits(family_model(name), prompt + tokens)[len(prompt) - 1 : -1].argmax(-1).tolist()
    assert genai_config(tmp_path / "out")["model"]["type"] == ("phi3" if name == "longrope" else "decoder")


@pytest.mark.parametrize("precision", ["f16", "int8", "int4"])
def test_every_precision_generates(genai, precision, tmp_path):
    prompt, out = family_tokens(20), export(family_model("qwen2"), tmp_path / "out", precision)
    tokens = reply(genai, load(genai, out), prompt, 8)
    assert len(tokens) > 3
    assert tokens == Decoder(out).prefill([prompt + tokens])[0][len(prompt) - 1 : -1].argmax(-1).tolist()


def assert_tokenizes_alike(genai, original, out):
    wanted = AutoTokenizer.from_pretrained(original).encode(SAMPLE)
    assert AutoTokenizer.from_pretrained(out).encode(SAMPLE) == wanted
    tokenizer = genai.Tokenizer(load(genai, out))
    tokenizer.update_options(add_special_tokens="true")
    assert tokenizer.encode(SAMPLE).tolist() == wanted
    assert tokenizer.decode(wanted) == SAMPLE


def with_tokenizer(source, folder):
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        (source / name).unlink()
    shutil.copytree(folder, source, ignore=shutil.ignore_patterns("config.json"), dirs_exist_ok=True)


@pytest.mark.parametrize(
    "kind", ["smollm", "llama3", "qwen2", "tekken", "mistral", "gemma", "phi3", "codegen-files", "mistral-file"]
)
def test_its_tokenizer_gives_transformers_tokens(genai, kind, source, tmp_path, tmp_path_factory):
    folder = vocabularies.folder_of(kind, tmp_path_factory)
    with_tokenizer(source, folder)
    out = export(source, tmp_path / "out", "f32")
    assert_tokenizes_alike(genai, folder, out)


def test_a_tokenizer_that_names_no_class_gets_one(genai, tiny_gpt2, tmp_path):
    assert "tokenizer_class" not in (tiny_gpt2 / "tokenizer_config.json").read_text()
    out = export(tiny_gpt2, tmp_path / "out", "f32")
    assert (out / "tokenizer.json").read_bytes() == (tiny_gpt2 / "tokenizer.json").read_bytes()
    assert_tokenizes_alike(genai, tiny_gpt2, out)


def test_a_gguf_source_gives_a_whole_package(genai, tiny_llama, tmp_path):
    slipway("convert", tiny_llama, tmp_path / "model.gguf", "--to", "gguf:f16")
    tokenizer = genai.Tokenizer(load(genai, export(tmp_path / "model.gguf", tmp_path / "out", "f32")))
    messages = [{"role": "user", "content": SAMPLE}]
    wanted = AutoTokenizer.from_pretrained(tiny_llama).apply_chat_template(messages, add_generation_prompt=True)[
        "input_ids"
    ]
    assert tokenizer.encode(tokenizer.apply_chat_template(json.dumps(messages))).tolist() == wanted


@pytest.mark.parametrize("form", ["list", "file"])
def test_the_default_template_is_the_one_that_it_finds(genai, source, form, tmp_path):
    templates = [{"name": "tool_use", "template": "other"}, {"name": "default", "template": "{{ messages[0].role }}"}]
    vocabularies.edit_json(source / "tokenizer_config.json", chat_template=templates if form == "list" else "hidden")
    if form == "file":
        (source / "chat_template.jinja").write_text(templates[1]["template"])
    out = export(source, tmp_path / "out", "f32", "--verify")
    assert genai.Tokenizer(load(genai, out)).apply_chat_template('[{"role": "user", "content": "a"}]') == "user"
    assert AutoTokenizer.from_pretrained(out).chat_template == AutoTokenizer.from_pretrained(source).chat_template


def test_side_files_are_copied_and_settings_are_the_sources(genai, source, tmp_path):
    for name in ["vocab.json", "merges.txt"]:
        (source / name).write_text("{}")
    prompt = family_tokens(20)
    first = int(family_logits(source, prompt)[-1].argmax())
    sampling = {"do_sample": True, "temperature": 0.7, "top_k": 1, "top_p": 0.8, "repetition_penalty": 1.0}
    vocabularies.edit_json(source / "generation_config.json", eos_token_id=[9999, 7, first], pad_token_id=5, **sampling)
    out = export(source, tmp_path / "out", "f32")

    for name in ["tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt", "config.json"]:
        assert (out / name).read_bytes() == (source / name).read_bytes()
    assert (out / "chat_template.jinja").read_text() == AutoTokenizer.from_pretrained(source).chat_template
    config = genai_config(out)
    assert (config["model"]["eos_token_id"], config["model"]["pad_token_id"]) == ([7, first, 0], 5)
    assert config["search"] == {"max_length": 128, "past_present_share_buffer": True, **sampling}
    assert config["model"]["decoder"]["session_options"]["provider_options"] == []
    assert reply(genai, load(genai, out), prompt, 10) in ([], [first])


def test_a_malformed_setting_is_refused(source, tmp_path):
    vocabularies.edit_json(source / "generation_config.json", top_p="high")
    error = slipway("convert", source, tmp_path / "out", "--to", "onnx:f32", status=2).stderr
    assert "generation_config.json: 'top_p'" in error
    assert not (tmp_path / "out").exists()


def test_the_cuda_package_asks_for_its_provider(genai, source, tmp_path):
    out = export(source, tmp_path / "out", "int4", "--provider", "cuda")
    assert [*map(list, genai_config(out)["model"]["decoder"]["session_options"]["provider_options"])] == [["cuda"]]
    config = genai.Config(str(out))
    config.clear_providers()
    assert len(reply(genai, genai.Model(config), family_tokens(20), 4)) == 4


@pytest.mark.parametrize(("name", "window"), [("gpt2", None), ("mistral", 24), ("gemma2", None)])
def test_the_yaml_manifest_describes_the_graph(name, window, tmp_path):
    out = export(family_model(name), tmp_path / "out", "f32")
    manifest = yaml.safe_load((out / "inference_metadata.yaml").read_text())
    graph, ports, attention = read_graph(out), manifest["model"]["io"], manifest["model"]["attention"]
    assert [ports["token_input"], ports["attention_mask_input"], *ports["kv_inputs"]] == [i.name for i in graph.input]
    assert [ports["logits_output"], *ports["kv_outputs"]] == [output.name for output in graph.output]
    cache = [size.dim_value for size in graph.input[2].type.tensor_type.shape.dim]
    assert (attention["num_kv_heads"], attention["head_dim"]) == (cache[1], CONFIGS[name].get("head_dim", cache[3]))
    assert attention.get("sliding_window") == window
    kind = "multi_head_attention" if name == "gpt2" else "grouped_query_attention"
    assert (manifest["schema_version"], manifest["required_capabilities"]) == ("v1", ["kv_cache", kind])
