"""Converts to safetensors and compares bit for bit."""

import torch
from safetensors.torch import load_file

from support.program import slipway


def converted(source, out, *flags):
    slipway("convert", source, out, *flags)
    return {name: tensor for file in out.glob("*.safetensors") for name, tensor in load_file(file).items()}


def refusal(source, out):
    """The message of a conversion that must fail as bad input and leave nothing."""
    message = slipway("convert", source, out, status=2).stderr
    assert not out.exists()
    return message


def bits(tensor):
    plain = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return tensor.dtype, tuple(tensor.shape), plain.flatten().view(torch.uint8).numpy().tobytes()


def assert_same_tensors(actual, expected):
    assert sorted(actual) == sorted(expected)
    assert [name for name in expected if bits(actual[name]) != bits(expected[name])] == []
