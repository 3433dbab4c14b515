import { el, svg } from "./dom.js";
import { precise } from "./format.js";

/** A point within its interval, on a scale from `least` to `most`. */
export function intervalBar(value, low, high, least, most) {
  const share = (distance) => `${(100 * distance) / (most - least || 1)}%`;
  const label = `95% interval from ${low.toFixed(0)} to ${high.toFixed(0)}`;
  return el(
    "div.interval",
    { role: "img", "aria-label": label, title: label },
    el("span", { style: { left: share(low - least), width: share(high - low) } }),
    el("i", { style: { left: share(value - least) } }),
  );
}

/** Round numbers from 0 to just past `most`. */
function ticks(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * [1, 2, 5, 10].find((factor) => 5 * factor * unit > most);
  return Array.from({ length: Math.floor(most / step) + 2 }, (_, index) => index * step);
}

/** Mean and 90th-percentile latency against throughput, with a point for each level of a profile. */
export function latencyChart(levels, targetSeconds) {
  const [left, right, top, bottom] = [52, 464, 10, 196];
  const across = ticks(Math.max(...levels.map((level) => level.requests_per_s)));
  const up = ticks(Math.max(...levels.map((level) => Math.max(level.mean_s, level.p90_s))));
  const x = (value) => left + ((right - left) * value) / across.at(-1);
  const y = (value) => bottom - ((bottom - top) * value) / up.at(-1);
  const label = (text, atX, atY, anchor = "middle") => svg("text", { x: atX, y: atY, "text-anchor": anchor }, text);
  const rule = (kind, value) => svg("line", { class: kind, x1: left, x2: right, y1: y(value), y2: y(value) });
  const series = (key, tone) => {
    const points = levels.map((level) => [x(level.requests_per_s), y(level[key])]);
    const tip = (level) => `${level.concurrency} at once: ${precise(level[key])} s`;
    return svg(
      "g",
      { class: tone },
      svg("polyline", { points: points.join(" ") }),
      points.map(([cx, cy], index) => svg("circle", { cx, cy, r: 3.5 }, svg("title", {}, tip(levels[index])))),
    );
  };
  return svg(
    "svg",
    { class: "chart", viewBox: "0 0 480 240", role: "img", "aria-label": "Latency against throughput" },
    up.map((value) => [rule("rule", value), label(`${precise(value)} s`, left - 6, y(value) + 4, "end")]),
    across.map((value) => label(precise(value), x(value), bottom + 18)),
    label("requests a second", (left + right) / 2, bottom + 38),
    targetSeconds <= up.at(-1) && rule("target", targetSeconds),
    series("p90_s", ""),
    series("mean_s", "info"),
  );
}
