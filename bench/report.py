"""Prints figures, each beside its goal."""

from statistics import median


def figure(name: str, value: str) -> None:
    print(f"  {name:<48}{value}", flush=True)


def spread(values: list[float], unit: str, digits: int = 1) -> str:
    return f"{median(values):.{digits}f} {unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def goal(name: str, value: str, wanted: str, met: bool) -> None:
    figure(name, f"{value:<12}goal {wanted}: {'met' if met else 'MISSED'}")


def peaks(readings: list[dict[str, float]]) -> None:
    print("This machine's peaks")
    for name, unit in (("f32", "G multiply-adds/s"), ("int8", "G multiply-adds/s"), ("memory", "GB/s")):
        figure(name, spread([reading[f"{name}_peak"] / 1e9 for reading in readings], unit))


def transfers(turns: dict[tuple[str, str], list[tuple[float, float]]], peer: str) -> None:
    """`turns` has the seconds and the peak MiB of each run, by step and tool."""
    seconds = {key: [each for each, _ in runs] for key, runs in turns.items()}
    memory = {key: max(peak for _, peak in runs) for key, runs in turns.items()}
    for key in sorted(seconds):
        figure(", ".join(key), f"{spread(seconds[key], 's', 2)}, {memory[key]:.0f} MiB")
    for step in ("up", "down"):
        ratio = median(seconds[step, "slipway"]) / median(seconds[step, peer])
        goal(f"{step}: time over {peer}", f"{ratio:.2f}x", "at most 1x", ratio <= 1)
    peak = max(peak for (_, tool), peak in memory.items() if tool != peer)
    goal("peak resident memory", f"{peak:.0f} MiB", "at most 256 MiB", peak <= 256)
