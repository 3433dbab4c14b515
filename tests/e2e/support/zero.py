"""Writes DeepSpeed ZeRO checkpoints of any number of ranks, without running DeepSpeed."""

import math
from collections import OrderedDict
from pathlib import Path

import torch


def optimizer_file(rank):
    return f"bf16_zero_pp_rank_{rank}_mp_rank_00_optim_states.pt"


def save_zero(state_dict, world_size, folder, stage=2, frozen=(), buffers=(), tag="global_step1"):
    """Saves a bf16 run whose master weights are `state_dict` into `folder / tag`, and returns that. Names that share
    a tensor are tied. `frozen` and `buffers` name the tensors that are not trained, as is any that is not a float."""
    tag_folder = Path(folder) / tag
    tag_folder.mkdir(parents=True)
    (Path(folder) / "latest").write_text(tag)

    buffers = [name for name, tensor in state_dict.items() if name in buffers or not tensor.is_floating_point()]
    first_names = {}
    owners = {name: first_names.setdefault(tensor.data_ptr(), name) for name, tensor in state_dict.items()}
    trained = {name: state_dict[name] for name in first_names.values() if name not in (*frozen, *buffers)}
    # As with weight decay, matrices and vectors form two groups. Their order need not be the module's.
    groups = [{n: t for n, t in reversed(trained.items()) if (t.ndim > 1) == matrices} for matrices in (True, False)]
    groups = [group for group in groups if group]
    narrow = {n: t.bfloat16() if t.is_floating_point() else t for n, t in state_dict.items() if owners[n] == n}

    for rank in range(world_size if stage == 3 else 1):
        module = OrderedDict((name, narrow[owner]) for name, owner in owners.items())
        fragments = {name: narrow[name] for name in frozen}
        if stage == 3:
            module |= {name: torch.empty(0, dtype=torch.bfloat16) for name in module if name not in buffers}
            fragments = {name: piece(tensor, rank, world_size) for name, tensor in fragments.items()}
        states = {
            "module": module,
            "buffer_names": buffers,
            "param_shapes": [shapes(group) for group in groups] if stage > 0 else None,
            "frozen_param_shapes": shapes(narrow, frozen) if stage > 1 else None,
            "frozen_param_fragments": fragments if stage > 1 else None,
            "shared_params": {name: owner for name, owner in owners.items() if name != owner and rank == 0},
            "global_steps": 1,
            "dp_world_size": world_size,
            "mp_world_size": 1,
            "ds_config": {"zero_optimization": {"stage": stage}},
        }
        prefix = f"zero_pp_rank_{rank}_" if stage == 3 else ""
        torch.save(states, tag_folder / f"{prefix}mp_rank_00_model_states.pt")

    flat_groups = [torch.cat([tensor.float().flatten() for tensor in group.values()]) for group in groups]
    for rank in range(world_size if stage > 0 else 0):
        if stage == 3:
            masters = [torch.cat([piece(t.float(), rank, world_size) for t in group.values()]) for group in groups]
            states = {"fp32_flat_groups": masters, "partition_count": world_size}
        else:
            masters = [group_slice(flat, rank, world_size) for flat in flat_groups]
            states = {"single_partition_of_fp32_groups": masters, "partition_count": [world_size] * len(groups)}
        moments = [{key: torch.full_like(master, math.nan) for key in ("exp_avg", "exp_avg_sq")} for master in masters]
        inner = {"optimizer_state_dict" if stage == 3 else "base_optimizer_state": {"state": dict(enumerate(moments))}}
        states = {"optimizer_state_dict": {"zero_stage": stage} | inner | states}
        torch.save(states, tag_folder / optimizer_file(rank))
    return tag_folder


def shapes(tensors, names=None):
    return OrderedDict((name, tensors[name].shape) for name in (tensors if names is None else names))


def padded(values, size):
    return torch.nn.functional.pad(values, (0, size - len(values)), value=math.nan)


def piece(tensor, rank, world_size):
    size = math.ceil(tensor.numel() / world_size)
    return padded(tensor.flatten()[rank * size : (rank + 1) * size], size)


def group_slice(flat, rank, world_size):
    """A view that leaves out the padding of its storage, and can be empty."""
    size = 2 * math.ceil(len(flat) / (2 * world_size))
    values = flat[rank * size : (rank + 1) * size]
    return padded(values, size)[: len(values)]
