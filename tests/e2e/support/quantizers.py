"""Quantizes with the real bitsandbytes and compressed-tensors, on the CPU."""

import torch
import transformers
from safetensors.torch import load_file

from support.checkpoints import config_of

BNB_SETTINGS = {
    "bnb-int8": {"load_in_8bit": True},
    "bnb-nf4": {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4"},
}


def stored_tensors(folder):
    return {name: tensor for file in folder.glob("*.safetensors") for name, tensor in load_file(file).items()}


def load(folder, **options):
    """As the class that its config names. No tensor may be missing, left over or misshapen."""
    model_class = getattr(transformers, config_of(folder)["architectures"][0])
    model, report = model_class.from_pretrained(folder, device_map="cpu", output_loading_info=True, **options)
    assert not any(report.values()), report
    return model.eval()


def save_with_bnb(source, folder, **settings):
    model = load(source, quantization_config=transformers.BitsAndBytesConfig(**settings))
    model.save_pretrained(folder)
    return model


def save_with_compressed_tensors(source, folder, scheme="FP8_DYNAMIC", **weight_settings):
    """The steps that llm-compressor takes for weights, with every activation scale set to 1."""
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import (
        QuantizationArgs,
        QuantizationConfig,
        apply_quantization_config,
        preset_name_to_scheme,
    )
    from compressed_tensors.quantization.utils import calculate_qparams

    model = load(source)
    group = preset_name_to_scheme(scheme, ["Linear"])
    if weight_settings:
        group.weights = QuantizationArgs(num_bits=8, type="float", **weight_settings)
    apply_quantization_config(model, QuantizationConfig(config_groups={"group_0": group}, ignore=["lm_head"]))
    for module in model.modules():
        if not hasattr(module, "weight_scale"):
            continue
        grid = module.weight_scale.shape if module.weight_scale.ndim == 2 else (1, 1)
        blocks = module.weight.data.unflatten(1, (grid[1], -1)).unflatten(0, (grid[0], -1))
        scale, _ = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), group.weights)
        module.weight_scale.data.copy_(scale.reshape(module.weight_scale.shape))
        if hasattr(module, "input_scale"):
            module.input_scale.data.fill_(1)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    return model


def save_with_library(target, source, folder):
    if target == "fp8":
        return save_with_compressed_tensors(source, folder)
    return save_with_bnb(source, folder, **BNB_SETTINGS[target])


def quantized_modules(model):
    """The names of those that a library has taken over."""
    return {
        name
        for name, module in model.named_modules()
        if type(module).__module__.startswith("bitsandbytes") or hasattr(module, "quantization_scheme")
    }


def logits_of(model, tokens):
    extra = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model(tokens, **extra).logits.float()


def relative_error(actual, expected):
    return ((actual.double() - expected.double()).norm() / expected.double().norm()).item()
