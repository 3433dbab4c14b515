"""`onnx:int4` beside onnxruntime-genai's builder: the export, then the speed and the fidelity of what each makes."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from bench import conversion, random_model, report

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS, REPLY_TOKENS = 768, 64
SIDES = ("slipway", "builder")
# Loaded first, ONNX Runtime would bring in a C++ library too old for torch.
RUN_BUILDER = "import runpy, torch; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"


def export(side: str, program: Path, source: Path, out: Path, threads: int) -> tuple[float, float]:
    """Seconds and peak MiB."""
    shutil.rmtree(out, ignore_errors=True)
    conversion.settle(source, cached=True)
    if side == "slipway":
        return conversion.timed([program, "convert", source, out, "--to", "onnx:int4", "--threads", str(threads)], out)
    command: list[str | Path] = ["env", f"OMP_NUM_THREADS={threads}", sys.executable, "-c", RUN_BUILDER]
    command += ["-i", source, "-o", out, "-p", "int4", "-e", "cpu", "-c", out.with_name("builder-cache")]
    return conversion.timed([*command, "--extra_options", "hf_token=false"], out)


def generation_rates(folder: Path, threads: int) -> dict[str, float]:
    """Tokens a second, after a short run to warm up."""
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)
    for prompt_tokens, reply_tokens in ((16, 4), (PROMPT_TOKENS, REPLY_TOKENS)):
        parameters = genai.GeneratorParams(model)
        length = prompt_tokens + reply_tokens + 1
        parameters.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = genai.Generator(model, parameters)
        start = time.perf_counter()
        generator.append_tokens(list(range(1, prompt_tokens + 1)))
        generator.generate_next_token()
        prefilled = time.perf_counter()
        for _ in range(reply_tokens):
            generator.generate_next_token()
        end = time.perf_counter()
    return {"prefill": PROMPT_TOKENS / (prefilled - start), "decode": REPLY_TOKENS / (end - prefilled)}


def measure_export(program: Path, source: Path, scratch: Path, threads: int, rounds: int) -> None:
    runs = [{side: export(side, program, source, scratch / side, threads) for side in SIDES} for _ in range(rounds)]
    seconds = {side: [run[side][0] for run in runs] for side in SIDES}
    peaks = {side: max(run[side][1] for run in runs) for side in SIDES}
    print("safetensors to onnx:int4")
    for side in SIDES:
        megabytes = sum(path.stat().st_size for path in conversion.files_in(scratch / side)) / 1e6
        figures = f"{report.spread(seconds[side], 's', 2)}, {peaks[side]:.0f} MiB, {megabytes:.0f} MB written"
        report.figure(f"{side} and sync", figures)
    ratio = median(seconds["builder"]) / median(seconds["slipway"])
    report.goal("speed over the builder", f"{ratio:.1f}x", "at least 8x", ratio >= 8)
    report.goal("peak resident memory", f"{peaks['slipway']:.0f} MiB", "at most 256 MiB", peaks["slipway"] <= 256)


def measure_generation(scratch: Path, threads: int, rounds: int) -> None:
    runs: dict[str, list[dict[str, float]]] = {side: [] for side in SIDES}
    # Each side goes first as often as the other, since the two are close enough for the order to matter.
    for side in (*SIDES, *reversed(SIDES)) * rounds:
        # In a process of its own, so that its memory is not counted as that of the programs started later.
        with multiprocessing.Pool(1) as runner:
            runs[side].append(runner.apply(generation_rates, [scratch / side, threads]))
    for job, tokens in (("prefill", PROMPT_TOKENS), ("decode", REPLY_TOKENS)):
        print(f"{job.capitalize()} of {tokens} tokens in onnxruntime-genai, on the CPU")
        rates = {side: [run[job] for run in runs[side]] for side in SIDES}
        for side in SIDES:
            report.figure(f"{side}'s int4", report.spread(rates[side], "tokens/s"))
        ratio = median(rates["slipway"]) / median(rates["builder"])
        report.goal("speed over the builder's", f"{ratio:.2f}x", "at least 1x", ratio >= 1)


def measure_fidelity(program: Path, source: Path, scratch: Path, threads: int) -> None:
    print(f"Mean KL divergence of int4, on {REAL_MODEL}")
    kl = {}
    for side in SIDES:
        export(side, program, source, scratch / side, threads)
        command: list[str | Path] = [program, "verify", source, scratch / side, "--max-kl", "100", "--json"]
        result = json.loads(subprocess.check_output([*command, "--threads", str(threads)]))
        kl[side] = result["mean_kl"]
        report.figure(side, f"{kl[side]:.3f} ± {result['mean_kl_standard_error']:.3f}")
    ratio = kl["slipway"] / kl["builder"]
    report.goal("KL over the builder's", f"{ratio:.2f}x", "at most 1x", ratio <= 1)


def measure(program: Path, scratch: Path, threads: int, rounds: int) -> None:
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    source = scratch / "source"
    conversion.make_source(conversion.JOBS["q8_0"], source, random_model.QWEN_HALF_BILLION)
    measure_export(program, source, scratch, threads, rounds)
    measure_generation(scratch, threads, rounds)
    real = json.loads(subprocess.check_output([str(program), "pull", REAL_MODEL, "--json"]))["path"]
    measure_fidelity(program, Path(real), scratch, threads)
