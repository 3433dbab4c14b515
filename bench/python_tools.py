"""The usual Python way to do each job, as a program: python -m bench.python_tools JOB SOURCE OUT."""

import os
import sys
from pathlib import Path
from typing import Any


def save_untied(state: dict[str, Any], out: Path) -> None:
    from safetensors.torch import save_file

    del state["lm_head.weight"]
    save_file(state, out / "model.safetensors", metadata={"format": "pt"})


def pickle(source: Path, out: Path) -> None:
    import torch

    save_untied(torch.load(source / "pytorch_model.bin", weights_only=True), out)


def zero(source: Path, out: Path) -> None:
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

    state = get_fp32_state_dict_from_zero_checkpoint(str(source))
    save_untied(state, out)


def lora(source: Path, out: Path) -> None:
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    base = AutoModelForCausalLM.from_pretrained(source / "base")
    PeftModel.from_pretrained(base, source).merge_and_unload().save_pretrained(out)


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    job, source, out = sys.argv[1:]
    Path(out).mkdir()
    {"pickle": pickle, "zero": zero, "lora": lora}[job](Path(source), Path(out))
