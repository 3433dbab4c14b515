"""Q4_K_M beside llama-quantize, alone and after convert_hf_to_gguf.py."""

import json
import math
import multiprocessing
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from bench import random_model, report
from bench.conversion import settle, timed
from bench.random_model import Sizes

GPT2 = "openai-community/gpt2"
FILE = "model.gguf"


def prepare(source: Path, sizes: Sizes) -> Path:
    """Writes the random model, and returns the real GPT-2. The converter accepts only tokenizers that it knows."""
    from huggingface_hub import snapshot_download

    gpt2 = Path(snapshot_download(GPT2, allow_patterns=["config.json", "model.safetensors", "tokenizer*.json"]))
    random_model.write(source, sizes)
    tokenizer = json.loads((gpt2 / "tokenizer.json").read_bytes())
    tokenizer["model"]["type"] = "BPE"
    (source / "tokenizer.json").write_text(json.dumps(tokenizer))
    (source / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "GPT2Tokenizer"}))
    return gpt2


def error_ratio(original: Path, ours: Path, theirs: Path) -> float:
    """Our RMS error over theirs, as the gguf package decodes the files."""
    import gguf

    originals = {tensor.name: tensor for tensor in gguf.GGUFReader(original).tensors}

    def squared_error(path: Path) -> float:
        total = 0.0
        for tensor in gguf.GGUFReader(path).tensors:
            wanted, stored = (gguf.dequantize(each.data, each.tensor_type) for each in (originals[tensor.name], tensor))
            total += float(((stored - wanted) ** 2).sum(dtype="float64"))
        return total

    return math.sqrt(squared_error(ours) / squared_error(theirs))


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def compare_on_gpt2(program: Path, quantizer: Path, gpt2: Path, scratch: Path, threads: int) -> None:
    plain, ours, theirs = (scratch / f"gpt2-{name}.gguf" for name in ("f32", "ours", "theirs"))
    output_of(program, "convert", gpt2, plain, "--to", "gguf:f32")
    output_of(program, "convert", gpt2, ours, "--to", "gguf:q4_k_m")
    output_of(quantizer, plain, theirs, "Q4_K_M", str(threads))
    our_kl, their_kl = (
        json.loads(output_of(program, "verify", gpt2, file, "--json", "--threads", str(threads)))["mean_kl"]
        for file in (ours, theirs)
    )
    print(f"{GPT2} to Q4_K_M")
    report.figure("mean KL, slipway's file", f"{our_kl:.4f}")
    report.figure("mean KL, llama-quantize's file", f"{their_kl:.4f}")
    report.goal("KL over llama-quantize's", f"{our_kl / their_kl:.3f}x", "at most 1.05x", our_kl <= 1.05 * their_kl)
    compare_files(plain, ours, theirs)


def compare_files(original: Path, ours: Path, theirs: Path) -> None:
    # In a process of its own, so that its memory is not counted as that of the programs started later.
    with multiprocessing.Pool(1) as helper:
        error = helper.apply(error_ratio, [original, ours, theirs])
    size = ours.stat().st_size / theirs.stat().st_size
    report.goal("RMS error over llama-quantize's", f"{error:.3f}x", "at most 1.01x", error <= 1.01)
    report.goal("file size over llama-quantize's", f"{size:.3f}x", "at most 1.02x", size <= 1.02)


def measure(program: Path, scratch: Path, peers: list[Path], converter: Path | None, threads: int, rounds: int) -> None:
    """`peers` are folders that hold llama-quantize, of which the fastest counts. Without `converter`, which is
    convert_hf_to_gguf.py, Slipway writes llama-quantize's input."""
    source, plain, ours, theirs = (scratch / name for name in ("source", "plain", "ours", "theirs"))
    with multiprocessing.Pool(1) as helper:
        gpt2 = helper.apply(prepare, [source, random_model.WHOLE_BLOCKS])
    quantizers = [folder / "llama-quantize" for folder in peers]
    results: dict[str, list[tuple[float, float]]] = {}

    def run(label: str, command: list[str | Path], reads: Path, writes: Path) -> None:
        shutil.rmtree(writes, ignore_errors=True)
        writes.mkdir()
        settle(reads, cached=True)
        results.setdefault(label, []).append(timed(command, writes))

    if not converter:
        output_of(program, "convert", source, plain, "--to", "gguf:bf16")
    for _ in range(rounds):
        run(
            "slipway",
            [program, "convert", source, ours, "--to", "gguf:q4_k_m", "--threads", str(threads)],
            source,
            ours,
        )
        if converter:
            flags: list[str | Path] = ["--outfile", plain / FILE, "--outtype", "bf16"]
            run(converter.name, [sys.executable, converter, source, *flags], source, plain)
        for quantizer in quantizers:
            run(str(quantizer), [quantizer, plain / FILE, theirs / FILE, "Q4_K_M", str(threads)], plain, theirs)

    seconds = {label: median(each for each, _ in runs) for label, runs in results.items()}
    fastest = min(quantizers, key=lambda quantizer: seconds[str(quantizer)])
    print(f"safetensors to Q4_K_M: {(ours / FILE).stat().st_size / 1e9:.2f} GB written; the fastest peer is {fastest}")
    for label in ["slipway", str(fastest), *([converter.name] if converter else [])]:
        times, peaks = zip(*results[label], strict=True)
        report.figure(f"{Path(label).name} and sync", f"{report.spread(list(times), 's', 2)}, {max(peaks):.0f} MiB")
    speed = seconds[str(fastest)] / seconds["slipway"]
    report.goal("speed over llama-quantize", f"{speed:.1f}x", "at least 5x", speed >= 5)
    if converter:
        speed += seconds[converter.name] / seconds["slipway"]
        report.goal("speed over the converter and llama-quantize", f"{speed:.1f}x", "at least 8x", speed >= 8)
    else:
        report.figure("speed over the converter and llama-quantize", "not measured; give --converter")
    peak = max(peak for _, peak in results["slipway"])
    report.goal("peak resident memory", f"{peak:.0f} MiB", "at most 256 MiB", peak <= 256)
    compare_files(plain / FILE, ours / FILE, theirs / FILE)
    compare_on_gpt2(program, fastest, gpt2, scratch, threads)
