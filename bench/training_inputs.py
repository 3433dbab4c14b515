"""Writes what training leaves behind, with random values: a pickle, ZeRO-2 shards, a LoRA adapter."""

import json
import math
import struct
import zipfile
from pathlib import Path

from bench.random_model import Sizes, write, write_config, write_safetensors, write_values

RANKS, LORA_RANK = 8, 16


def save(content: object, path: Path, filled_storages: int, value_bytes: int) -> None:
    """torch.save with holes for the data, which takes no memory. Then only the first storages are filled."""
    import torch

    with torch.serialization.skip_data():
        torch.save(content, path)
    with zipfile.ZipFile(path) as archive:
        records = {record.filename.partition("/")[2]: record for record in archive.infolist()}
    with path.open("r+b") as file:
        for key in range(filled_storages):
            record = records[f"data/{key}"]
            file.seek(record.header_offset + 26)
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            write_values(file, record.file_size, value_bytes)


def empty_state(sizes: Sizes) -> dict[str, object]:
    import torch

    state = {name: torch.empty(shape, dtype=torch.bfloat16) for name, shape in sizes.tensor_shapes().items()}
    return state | {"lm_head.weight": state["model.embed_tokens.weight"]}


def write_pickle(folder: Path, sizes: Sizes) -> None:
    write_config(folder, sizes)
    save(empty_state(sizes), folder / "pytorch_model.bin", len(sizes.tensor_shapes()), 2)


def write_zero(folder: Path, sizes: Sizes) -> None:
    """The Adam moments and the bf16 copy of the model stay holes."""
    import torch

    write_config(folder, sizes)
    (folder / "latest").write_text("global_step1")
    (folder / "global_step1").mkdir()
    shapes = {name: torch.Size(shape) for name, shape in sizes.tensor_shapes().items()}
    states = {"module": empty_state(sizes), "buffer_names": [], "param_shapes": [shapes], "dp_world_size": RANKS}
    states |= {"shared_params": {"lm_head.weight": "model.embed_tokens.weight"}, "ds_version": "0.19.0"}
    save(states, folder / "global_step1" / "mp_rank_00_model_states.pt", 0, 2)
    share = sum(math.prod(shape) for shape in shapes.values()) // RANKS
    for rank in range(RANKS):
        moments = {"exp_avg": torch.empty(share), "exp_avg_sq": torch.empty(share)}
        optimizer = {"single_partition_of_fp32_groups": [torch.empty(share)], "zero_stage": 2}
        optimizer |= {"partition_count": [RANKS], "base_optimizer_state": {"state": {0: moments}}}
        path = folder / "global_step1" / f"bf16_zero_pp_rank_{rank}_mp_rank_00_optim_states.pt"
        save({"optimizer_state_dict": optimizer}, path, 1, 4)


def write_lora(folder: Path, sizes: Sizes) -> None:
    """An adapter for every linear layer, with its base model in a subfolder."""
    folder.mkdir()
    write(folder / "base", sizes)
    factors = {}
    for name, shape in sizes.tensor_shapes().items():
        if name.endswith("_proj.weight"):
            module = f"base_model.model.{name.removesuffix('.weight')}"
            factors[f"{module}.lora_A.weight"] = [LORA_RANK, shape[1]]
            factors[f"{module}.lora_B.weight"] = [shape[0], LORA_RANK]
    write_safetensors(folder / "adapter_model.safetensors", factors)
    config = {"peft_type": "LORA", "r": LORA_RANK, "lora_alpha": 32, "base_model_name_or_path": str(folder / "base")}
    config["target_modules"] = sorted({name.split(".")[-3] for name in factors})
    (folder / "adapter_config.json").write_text(json.dumps(config))
