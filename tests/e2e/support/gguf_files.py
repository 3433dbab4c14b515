"""Writes GGUF files, with Slipway and with llama-quantize, and looks at them with other tools."""

import subprocess

import gguf
import numpy as np
import transformers

from support.llama_server import llama_program, llama_server
from support.models import reference_logits
from support.program import slipway

TEXT = "The harbour master counted 1,204 crates, then wrote: “naïve café prices rose by 7%”.\n\n  def launch(ship):"


def llama_quantize(source, out, kind):
    subprocess.run([llama_program("llama-quantize"), source, out, kind, "2"], check=True, capture_output=True)
    return out


def convert(source, out, dtype):
    slipway("convert", source, out, "--to", f"gguf:{dtype}")
    return out


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def assert_llama_cpp_agrees(source, artifact, tolerance):
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    tokens = tokenizer.encode(TEXT, add_special_tokens=False)
    expected = reference_logits(source, tokens).log_softmax(-1)
    errors = []
    with llama_server(artifact) as post:
        assert post("/tokenize", content=TEXT)["tokens"] == tokens
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": "Ahoy"}]
            prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
            assert post("/apply-template", messages=messages)["prompt"] == prompt
        for length in (3, 11, len(tokens)):
            # The bias picks a token that is whole UTF-8, so that the server reports it.
            reply = post("/completion", prompt=tokens[:length], n_predict=1, n_probs=50, logit_bias=[[tokens[0], 100]])
            top = reply["completion_probabilities"][0]["top_logprobs"]
            errors += [entry["logprob"] - expected[length - 1, entry["id"]].item() for entry in top]
    assert len(errors) == 150
    assert np.sqrt(np.mean(np.square(errors))) < tolerance


def rewrite(source, target, keys, edit_tensors=None):
    """Copies a GGUF file with the gguf package. A key of None is left out."""
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture" and key not in keys:
            writer.add_key_value(key, field.contents(), *field.types)
    for key, value in keys.items():
        if value is not None:
            kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)
    tensors = {tensor.name: np.array(tensor.data) for tensor in reader.tensors}
    if edit_tensors:
        edit_tensors(tensors)
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target
