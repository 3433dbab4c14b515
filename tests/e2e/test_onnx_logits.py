"""Exported graphs in Python's onnxruntime against transformers, on every logit."""

import numpy as np
import onnx
import pytest
import torch

from support.checkpoints import edited_copy
from support.families import CONFIGS, FAMILIES, family_logits, family_model, family_tokens, save_family_model
from support.onnx_graph import Decoder, export, read_graph

# Of a row's range. A quantized graph for the CPU rounds activations to 8 bits, and one for CUDA computes in f16.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "int8": 0.1, "int4": 0.1, "int8 cuda": 1e-2, "int4 cuda": 1e-2}


def assert_close(logits, expected, target, what):
    worst = (np.abs(logits - expected).max(axis=-1) / np.ptp(expected, axis=-1)).max()
    print(f"{target}, {what}: off by at most {worst:.1e} of a row's range")
    assert worst < TOLERANCES[target], what


def check_export(source, folder, *targets):
    sequences = [family_tokens(), family_tokens()[::-1]]
    references = [family_logits(source, tokens).numpy() for tokens in sequences]
    for target in targets:
        precision, _, provider = target.partition(" ")
        decoder = Decoder(export(source, folder / target, precision, "--provider", provider or "cpu"))
        check_decoder(decoder, target, *sequences, *references)


def check_decoder(decoder, target, first, second, expected, second_expected):
    assert_close(decoder.prefill([first[:40]])[0], expected[:40], target, "prefill")
    assert_close(decoder.extend([first[40:52]])[0], expected[40:52], target, "a second prompt")
    decoded = np.concatenate([decoder.extend([[token]])[0] for token in first[52:]])
    assert_close(decoded, expected[52:], target, "decode")

    short, long = decoder.prefill([first[:19], second[:45]])
    steps = np.concatenate([decoder.extend([[first[19 + i]], [second[45 + i]]]) for i in range(12)], axis=1)
    assert_close(np.concatenate([short, steps[0]]), expected[:31], target, "the padded one of a batch")
    assert_close(np.concatenate([long, steps[1]]), second_expected[:57], target, "the longest of a batch")


def on_grid(source, folder, bits):
    """A copy whose matrices such blocks hold exactly, so that rounding them cannot hide a fault of the graph."""

    def round_matrices(tensors):
        for name, tensor in tensors.items():
            if tensor.ndim != 2:
                continue
            only_looked_up = ("embed_tokens" in name or "wte" in name) and "lm_head.weight" in tensors
            lowest, highest = (-127, 127) if bits == 8 or only_looked_up else (-8, 7)
            transposed = ".c_" in name  # GPT-2's Conv1D
            matrix = tensor.T if transposed else tensor
            blocks = torch.nn.functional.pad(matrix, (0, -matrix.shape[1] % 32)).reshape(-1, 32)
            scales = (blocks.gather(1, blocks.abs().argmax(dim=1, keepdim=True)) / lowest).half().float()
            rounded = (blocks / scales).round().clamp(lowest, highest) * scales
            rounded = rounded.reshape(len(matrix), -1)[:, : matrix.shape[1]]
            tensors[name] = (rounded.T if transposed else rounded).contiguous()

    return edited_copy(source, folder, round_matrices)


def check_small_precisions(source, folder):
    check_export(source, folder, "f16")
    for bits in (8, 4):
        rounded = on_grid(source, folder / f"source-{bits}", bits)
        check_export(rounded, folder, f"int{bits}", f"int{bits} cuda")


@pytest.mark.parametrize("name", CONFIGS)
def test_f32(tmp_path, name):
    check_export(family_model(name), tmp_path, "f32")


@pytest.mark.parametrize("name", [*FAMILIES, "gptj-tied", "longrope"])
def test_other_precisions(tmp_path, name):
    check_small_precisions(family_model(name), tmp_path)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("llama", {"hidden_size": 72, "head_dim": 24, "intermediate_size": 77, "tie_word_embeddings": True}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "vocab_size": 517}),
        ("gptj", {"rotary_dim": 12}),
        ("gpt2", {"n_embd": 40, "n_head": 5, "n_inner": 50, "tie_word_embeddings": False}),
    ],
)
def test_awkward_shapes(tmp_path, name, changes):
    source = save_family_model(tmp_path / "source", name, **changes)
    check_export(source, tmp_path, "f32")
    check_small_precisions(source, tmp_path)


def test_longrope_changes_factors_just_past_the_original_context(tmp_path):
    source = family_model("longrope")
    decoder = Decoder(export(source, tmp_path / "out", "f32"))
    for tokens in (family_tokens(32), family_tokens(33), family_tokens(128)):
        assert_close(decoder.prefill([tokens])[0], family_logits(source, tokens).numpy(), "f32", len(tokens))


def test_a_residual_beyond_the_range_of_f16(tmp_path):
    def amplify(tensors):
        for name in tensors:
            if "post_" in name:
                tensors[name] += 30_000

    check_export(edited_copy(family_model("gemma3"), tmp_path / "source", amplify), tmp_path, "f16")
    # The CPU provider widens some f16 operators, so the logits cannot vouch for every type.
    graph = read_graph(tmp_path / "f16")
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    gains = [node.input[2] for node in graph.node if node.op_type == "SkipSimplifiedLayerNormalization"]
    gains += [name for name in types if "post_norm" in name]
    assert {types[name] for name in gains} == {onnx.TensorProto.FLOAT}


def test_a_head_behind_outliers_is_not_quantized(tmp_path):
    def amplify(tensors):
        tensors["transformer.ln_f.weight"][5] = 15

    source = edited_copy(on_grid(family_model("gpt2"), tmp_path / "grid", 4), tmp_path / "source", amplify)
    check_export(source, tmp_path, "int4")
    graph = read_graph(tmp_path / "int4")
    assert graph.node[-1].op_type == "FusedMatMul"
    assert [tensor.name for tensor in graph.initializer if 512 in tensor.dims] == ["model.embed_tokens.weight"]
