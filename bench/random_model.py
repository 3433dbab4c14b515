"""Writes a Llama checkpoint of Qwen2.5-0.5B's sizes, with random bf16 weights and a tokenizer of full size."""

import itertools
import json
import math
import random
import struct
from pathlib import Path
from statistics import NormalDist

WIDTH, LAYERS, HEADS, KV_HEADS, MLP_WIDTH, VOCABULARY = 896, 24, 14, 2, 4864, 151936


def tensor_shapes() -> dict[str, list[int]]:
    kv_width = WIDTH // HEADS * KV_HEADS
    layer = {
        "input_layernorm": [WIDTH],
        "self_attn.q_proj": [WIDTH, WIDTH],
        "self_attn.k_proj": [kv_width, WIDTH],
        "self_attn.v_proj": [kv_width, WIDTH],
        "self_attn.o_proj": [WIDTH, WIDTH],
        "post_attention_layernorm": [WIDTH],
        "mlp.gate_proj": [MLP_WIDTH, WIDTH],
        "mlp.up_proj": [MLP_WIDTH, WIDTH],
        "mlp.down_proj": [WIDTH, MLP_WIDTH],
    }
    shapes = {"model.embed_tokens.weight": [VOCABULARY, WIDTH], "model.norm.weight": [WIDTH]}
    return shapes | {f"model.layers.{i}.{name}.weight": shape for i in range(LAYERS) for name, shape in layer.items()}


def write_weights(path: Path) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for name, shape in tensor_shapes().items():
        end = offset + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [offset, end]}
        offset = end
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    # A value's high byte, its sign and most of its exponent, follows a normal distribution. The low byte is uniform.
    high_bytes = bytes(struct.pack("<f", NormalDist(0, 0.02).inv_cdf((i + 0.5) / 256))[3] for i in range(256))
    generator = random.Random(0)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(encoded)) + encoded)
        for shape in tensor_shapes().values():
            if len(shape) == 1:
                file.write(struct.pack("<f", 1.0)[2:] * shape[0])
                continue
            for _ in range(shape[0] // 64):
                rows = bytearray(generator.randbytes(2 * 64 * shape[1]))
                rows[1::2] = rows[1::2].translate(high_bytes)
                file.write(rows)


def tokenizer() -> dict[str, object]:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    words = ("".join(word) for size in (2, 3) for word in itertools.product(tokens[:94], repeat=size))
    merged = list(itertools.islice(words, VOCABULARY - 257))
    end = {"id": VOCABULARY - 1, "content": "<|endoftext|>", "special": True}
    end |= dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    vocabulary = {token: index for index, token in enumerate(tokens + merged)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [[word[:-1], word[-1]] for word in merged]}
    return {"version": "1.0", "added_tokens": [end], "pre_tokenizer": byte_level, "decoder": byte_level, "model": model}


def write(folder: Path) -> None:
    folder.mkdir()
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "intermediate_size": MLP_WIDTH,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 32768,
        "rope_theta": 1000000.0,
        "tie_word_embeddings": True,
        "bos_token_id": VOCABULARY - 1,
        "eos_token_id": VOCABULARY - 1,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer(), ensure_ascii=False), encoding="utf-8")
    write_weights(folder / "model.safetensors")
