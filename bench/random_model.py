"""Writes a Llama checkpoint with random bf16 weights and a tokenizer of full size."""

import itertools
import json
import math
import random
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import BinaryIO


@dataclass(frozen=True)
class Sizes:
    width: int
    layers: int
    heads: int
    kv_heads: int
    mlp_width: int
    vocabulary: int

    def tensor_shapes(self) -> dict[str, list[int]]:
        kv_width = self.width // self.heads * self.kv_heads
        layer = {
            "input_layernorm": [self.width],
            "self_attn.q_proj": [self.width, self.width],
            "self_attn.k_proj": [kv_width, self.width],
            "self_attn.v_proj": [kv_width, self.width],
            "self_attn.o_proj": [self.width, self.width],
            "post_attention_layernorm": [self.width],
            "mlp.gate_proj": [self.mlp_width, self.width],
            "mlp.up_proj": [self.mlp_width, self.width],
            "mlp.down_proj": [self.width, self.mlp_width],
        }
        shapes = {"model.embed_tokens.weight": [self.vocabulary, self.width], "model.norm.weight": [self.width]}
        for index in range(self.layers):
            shapes |= {f"model.layers.{index}.{name}.weight": shape for name, shape in layer.items()}
        return shapes


QWEN_HALF_BILLION = Sizes(width=896, layers=24, heads=14, kv_heads=2, mlp_width=4864, vocabulary=151936)
# 507 million parameters in rows that are multiples of 256, with a vocabulary of GPT-2's size.
WHOLE_BLOCKS = Sizes(width=1024, layers=30, heads=16, kv_heads=4, mlp_width=4096, vocabulary=50257)
# 5.05 billion parameters, with an embedding of 2.2 GB in bf16.
TEN_TIMES = Sizes(width=3584, layers=17, heads=28, kv_heads=4, mlp_width=18944, vocabulary=303872)


@cache
def value_pool(value_bytes: int) -> memoryview:
    """Random bf16 or f32 values. The high byte, the sign and most of the exponent, follows a normal distribution."""
    high_bytes = bytes(struct.pack("<f", NormalDist(0, 0.02).inv_cdf((i + 0.5) / 256))[3] for i in range(256))
    pool = bytearray(random.Random(0).randbytes(64_000_004))
    pool[value_bytes - 1 :: value_bytes] = pool[value_bytes - 1 :: value_bytes].translate(high_bytes)
    return memoryview(pool)


def write_values(file: BinaryIO, size: int, value_bytes: int) -> None:
    pool = value_pool(value_bytes)
    while size > 0:
        start = file.tell() // 4 * 4 % len(pool)
        size -= file.write(pool[start : start + size])


def write_safetensors(path: Path, shapes: dict[str, list[int]]) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for name, shape in shapes.items():
        end = offset + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [offset, end]}
        offset = end
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(encoded)) + encoded)
        for shape in shapes.values():
            if len(shape) == 1:
                file.write(struct.pack("<f", 1.0)[2:] * shape[0])
            else:
                write_values(file, 2 * math.prod(shape), 2)


def tokenizer(size: int) -> dict[str, object]:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    words = ("".join(word) for size in (2, 3) for word in itertools.product(tokens[:94], repeat=size))
    merged = list(itertools.islice(words, size - 257))
    end = {"id": size - 1, "content": "<|endoftext|>", "special": True}
    end |= dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    vocabulary = {token: index for index, token in enumerate(tokens + merged)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [[word[:-1], word[-1]] for word in merged]}
    return {"version": "1.0", "added_tokens": [end], "pre_tokenizer": byte_level, "decoder": byte_level, "model": model}


def write_config(folder: Path, sizes: Sizes) -> None:
    folder.mkdir()
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": sizes.width,
        "num_hidden_layers": sizes.layers,
        "num_attention_heads": sizes.heads,
        "num_key_value_heads": sizes.kv_heads,
        "intermediate_size": sizes.mlp_width,
        "vocab_size": sizes.vocabulary,
        "max_position_embeddings": 32768,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1000000.0,
        "tie_word_embeddings": True,
        "bos_token_id": sizes.vocabulary - 1,
        "eos_token_id": sizes.vocabulary - 1,
    }
    (folder / "config.json").write_text(json.dumps(config))


def write(folder: Path, sizes: Sizes) -> None:
    write_config(folder, sizes)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer(sizes.vocabulary), ensure_ascii=False), "utf-8")
    write_safetensors(folder / "model.safetensors", sizes.tensor_shapes())
