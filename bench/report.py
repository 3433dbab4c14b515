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
