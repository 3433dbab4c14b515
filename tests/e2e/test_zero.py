"""DeepSpeed checkpoints: real ones against the weights of the live engine, and wide ones against zero_to_fp32."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from support.exact import assert_same_tensors, converted, refusal
from support.program import slipway_json
from support.zero import optimizer_file, save_zero

REAL = Path(__file__).parent / "data" / "zero"
MODEL_FILE = "mp_rank_00_model_states.pt"
FROZEN = ["frozen.weight"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def weights():
    """Sizes that leave padding, and a group so small that most of its slices are empty. What is not trained is exact
    in bf16."""
    torch.manual_seed(0)
    embedding = torch.randn(37, 11)
    return {
        "model.embed_tokens.weight": embedding,
        "frozen.weight": torch.randn(5, 7).bfloat16().float(),
        "conv.weight": torch.randn(3, 5, 7),
        "conv.bias": torch.randn(3),
        "scale": torch.randn(()),
        "running_mean": torch.randn(4).bfloat16().float(),
        "position_ids": torch.arange(4) + 2**40,
        "mask": torch.tensor([True, False]),
        "lm_head.weight": embedding,
    }


def untied(tensors):
    return {name: tensor for name, tensor in tensors.items() if name != "lm_head.weight"}


def edit(path, change):
    states = torch.load(path, weights_only=False)
    change(states)
    torch.save(states, path)


@pytest.mark.parametrize("name", sorted(path.name for path in REAL.iterdir() if path.is_dir()))
def test_real_checkpoints_equal_their_truth(name, tmp_path, out):
    source = shutil.copytree(REAL / name, tmp_path / name, ignore=shutil.ignore_patterns("truth.*"))
    assert_same_tensors(converted(source, out), untied(load_file(REAL / name / "truth.safetensors")))


@pytest.mark.parametrize(("stage", "ranks"), [(2, 1), (2, 13), (3, 1), (3, 12)])
def test_many_ranks_agree_with_deepspeed(weights, tmp_path, out, stage, ranks):
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

    save_zero(weights, ranks, tmp_path / "run", stage, FROZEN, ["running_mean"])
    ours = converted(tmp_path / "run", out)
    assert_same_tensors(ours, untied(weights))
    # The script turns integer buffers into floats, and leaves frozen weights in 16 bits.
    theirs = untied(get_fp32_state_dict_from_zero_checkpoint(str(tmp_path / "run")))
    assert_same_tensors({n: t.float() for n, t in ours.items()}, {n: t.float() for n, t in theirs.items()})


def test_stage_1_takes_frozen_weights_from_the_module(weights, tmp_path, out):
    assert_same_tensors(converted(save_zero(weights, 3, tmp_path / "run", 1, FROZEN), out), untied(weights))


def test_stage_0_widens_the_module(weights, tmp_path, out):
    expected = {name: t.bfloat16().float() if t.is_floating_point() else t for name, t in untied(weights).items()}
    assert_same_tensors(converted(save_zero(weights, 2, tmp_path / "run", 0), out), expected)


def test_ties_are_found_without_shared_params(weights, tmp_path, out):
    folder = save_zero(weights, 2, tmp_path / "run")
    edit(folder / MODEL_FILE, lambda states: states.pop("shared_params"))
    assert_same_tensors(converted(folder, out), untied(weights))


def test_the_trainers_layout(weights, tmp_path):
    source = tmp_path / "checkpoint-6750"
    save_zero(weights, 8, source, tag="global_step6749")
    narrow = {name: tensor.bfloat16() for name, tensor in untied(weights).items()}
    save_file(narrow, source / "model.safetensors")
    assert_same_tensors(converted(source, tmp_path / "default"), narrow)
    assert_same_tensors(converted(source, tmp_path / "masters", "--master-weights"), untied(weights))


def test_the_model_states_file_alone_gives_the_rounded_masters(out):
    truth = untied(load_file(REAL / "zero2-w2" / "truth.safetensors"))
    expected = {name: tensor.bfloat16() for name, tensor in truth.items()}
    assert_same_tensors(converted(REAL / "zero2-w2" / "global_step3" / MODEL_FILE, out), expected)


@pytest.mark.parametrize("name", ["zero_pp_rank_0_" + MODEL_FILE, optimizer_file(0)])
def test_one_ranks_file_is_not_a_model(out, name):
    assert "folder" in refusal(REAL / "zero3-w2-frozen" / "global_step3" / name, out)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mp_rank_01_model_states.pt", "tensor-parallel"),
        ("layer_01-model_00-model_states.pt", "pipeline-parallel"),
        ("layer_0_expert_1_mp_rank_00_model_states.pt", "expert-parallel"),
        ("expp_rank_0_mp_rank_00_optim_states.pt", "expert-parallel"),
        ("zero_pp_rank_1_mp_rank_00_optim_states.pt", "both for rank 1"),
        (optimizer_file(2), "saved by 2 ranks"),
    ],
)
def test_a_file_that_does_not_belong_is_refused_by_name(weights, tmp_path, out, name, words):
    folder = save_zero(weights, 2, tmp_path / "run")
    (folder / name).touch()
    message = refusal(folder, out)
    assert name in message
    assert words in message


def test_a_save_with_offloaded_tensors_is_refused(weights, tmp_path, out):
    folder = save_zero(weights, 2, tmp_path / "checkpoint-1", 3)
    (folder / "offloaded_tensors" / "rank0").mkdir(parents=True)
    for source in (folder, folder.parent):
        assert "NVMe-offloaded" in refusal(source, out)
    (listed,) = slipway_json("inspect", tmp_path)["checkpoints"]
    assert "the folder offloaded_tensors" in listed["problems"][0]


def offloading(device):
    return {"ds_config": {"zero_optimization": {"stage": 3, "offload_optimizer": {"device": device}}}}


EXPERT_LAYERS = [{"moe_layer_id": 0, "module_path": "model.layers.0.mlp", "num_experts": 4, "ep_size": 2}]


@pytest.mark.parametrize(
    ("states", "words"),
    [
        (offloading("nvme"), "NVMe-offloaded"),
        ({"ds_autoep_layers": EXPERT_LAYERS}, "AutoEP"),
        ({"autoep_layers": EXPERT_LAYERS}, "AutoEP"),
        ({"mp_world_size": 2}, "tensor-parallel"),
        ({"checkpoint_parallel_dimensions": {"pp_degree": 1, "tp_degree": 2}}, "tensor-parallel"),
        ({"checkpoint_parallel_dimensions": {"pp_degree": 2, "tp_degree": 1}}, "pipeline-parallel"),
    ],
)
def test_a_layout_that_only_the_model_states_show_is_refused(weights, tmp_path, out, states, words):
    path = save_zero(weights, 2, tmp_path / "run", 3) / f"zero_pp_rank_0_{MODEL_FILE}"
    edit(path, lambda saved: saved.update(states))
    message = refusal(path.parent, out)
    assert path.name in message
    assert words in message


def test_offload_to_the_cpu_and_unused_parallelism_are_read(weights, tmp_path, out):
    unused = {"ds_autoep_layers": None, "checkpoint_parallel_dimensions": {"pp_degree": 1, "tp_degree": 1}}
    folder = save_zero(weights, 2, tmp_path / "run", 3)
    edit(folder / f"zero_pp_rank_0_{MODEL_FILE}", lambda saved: saved.update(offloading("cpu") | unused))
    assert_same_tensors(converted(folder, out), untied(weights))


@pytest.mark.parametrize(
    ("stage", "pattern", "words"),
    [
        (2, optimizer_file(1), "rank 1"),
        (2, optimizer_file(10), "rank 10"),
        (2, "*optim_states.pt", "master weights"),
        (2, MODEL_FILE, MODEL_FILE),
        (3, "zero_pp_rank_10_*", "rank 10"),
    ],
)
def test_an_incomplete_save(weights, tmp_path, out, stage, pattern, words):
    folder = save_zero(weights, 11, tmp_path / "run", stage)
    for path in folder.glob(pattern):
        path.unlink()
    assert words in refusal(folder, out)


def test_one_rank_copied_over_another(weights, tmp_path, out):
    folder = save_zero(weights, 2, tmp_path / "run", 3)
    shutil.copyfile(folder / optimizer_file(0), folder / optimizer_file(1))
    assert "saved by rank 0" in refusal(folder, out)


def test_a_rank_of_another_step(tmp_path, out):
    folder = shutil.copytree(REAL / "zero2-w2" / "global_step3", tmp_path / "global_step3")
    path = folder / optimizer_file(1)
    edit(path, lambda states: states["optimizer_state_dict"]["base_optimizer_state"]["state"][0]["step"].sub_(1))
    assert f"{path.name} differs from rank 0 in its step" in refusal(folder, out)


@pytest.mark.parametrize("stage", [2, 3])
@pytest.mark.parametrize("rows", [30, 44])
def test_a_rank_of_another_model(weights, tmp_path, out, stage, rows):
    folder = save_zero(weights, 2, tmp_path / "run", stage)
    other = save_zero(untied(weights) | {"model.embed_tokens.weight": torch.ones(rows, 11)}, 2, tmp_path / "b", stage)
    shutil.copyfile(other / optimizer_file(1), folder / optimizer_file(1))
    assert "one save" in refusal(folder, out)


def test_stage_3_without_its_frozen_weights(weights, tmp_path, out):
    folder = save_zero(weights, 2, tmp_path / "run", 3, FROZEN)
    for path in folder.glob("*model_states.pt"):
        edit(path, lambda states: states.update(frozen_param_shapes=None, frozen_param_fragments=None))
    assert "frozen.weight" in refusal(folder, out)
