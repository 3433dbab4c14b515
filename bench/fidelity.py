"""What each target costs in size and in fidelity on a real model, as the table in docs/choosing-a-target.md."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TARGETS = [
    "safetensors",
    *(f"gguf:{name}" for name in ["f32", "f16", "bf16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0"]),
    *["bnb-int8", "bnb-nf4", "fp8"],
    *(f"onnx:{name}" for name in ["f32", "f16", "int8", "int4"]),
]
COLUMNS = ["Target", "Size, MB", "Bits per weight", "Mean KL", "Top-1 agreement, %", "Perplexity", "Default limit"]
FLOAT_BITS = {"f32": 32, "f16": 16, "bf16": 16}

type Document = dict[str, Any]


def run_json(command: list[str | Path], threads: int) -> Document:
    """Status 1 is a failed check, which is a result."""
    result = subprocess.run([*command, "--json", "--threads", str(threads)], capture_output=True, check=False)
    if result.returncode not in (0, 1):
        raise SystemExit(f"slipway {command[1]} failed:\n{result.stderr.decode(errors='replace')}")
    document: Document = json.loads(result.stdout)
    return document


def bits_per_weight(receipt: Document) -> str:
    """A receipt gives the figure only for a quantized target. Any other has the width of its matrices."""
    if receipt["bits_per_weight"] is not None:
        return f"{receipt['bits_per_weight']:.2f}"
    dtypes = Counter(tensor["dtype"] for tensor in receipt["tensors"] if "dtype" in tensor)
    return str(FLOAT_BITS[dtypes.most_common(1)[0][0]])


def estimate(verification: Document, name: str, spec: str, error_spec: str, scale: float = 1) -> str:
    value, error = verification[name], verification[f"{name}_standard_error"]
    if value is None:
        return "not measured"
    return f"{value * scale:{spec}}" + ("" if error is None else f" ± {error * scale:{error_spec}}")


def cells(receipt: Document, verification: Document) -> list[str]:
    weights_bytes = sum(file["size"] for file in receipt["files"] if file["path"].startswith("model."))
    return [
        f"`{receipt['target']}`",
        f"{weights_bytes / 1e6:.1f}",
        bits_per_weight(receipt),
        estimate(verification, "mean_kl", ".3g", ".2g"),
        estimate(verification, "top1_agreement", ".1f", ".1f", 100),
        estimate(verification, "artifact_perplexity", ".2f", ".1f"),
        f"{verification['max_kl']}, {'passes' if verification['passed'] else 'fails'}",
    ]


def print_row(row: list[str]) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


def measure(program: Path, scratch: Path, threads: int, model: str = MODEL) -> None:
    """Converts `model` to every target in turn, verifies it, and prints a Markdown table."""
    out = scratch / "artifact"
    print_row(COLUMNS)
    print("|---" * len(COLUMNS) + "|")
    for target in TARGETS:
        receipt = run_json([program, "convert", model, out, "--to", target], threads)
        verification = run_json([program, "verify", model, out], threads)
        print_row(cells(receipt, verification))
        shutil.rmtree(out)
    perplexity = estimate(verification, "source_perplexity", ".2f", ".1f")
    print(f"\n{model}, on {verification['tokens']:,} tokens. Its own perplexity is {perplexity}.")
