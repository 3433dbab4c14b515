// What a release's record says, a card for each subject.

import { latencyChart } from "./charts.js";
import { el } from "./dom.js";
import { bytes, compact, count, fixed, percent, precise, seconds, time, withError } from "./format.js";
import { badge, card, facts, notice, quiet, toneOf } from "./parts.js";

export function tiles(release) {
  const tile = (title, value, note) =>
    el("div.card", {}, quiet(title), el("strong", {}, value), el("p.quiet.small", {}, note));
  const { family_friendly_score: score, stress_check: stress, safety, judged } = release;
  const [votes, by] = !release.num_battles && judged.num_battles ? [judged, " by judges"] : [release, ""];
  const rating = votes.celo_rating;
  const error = percent(release.family_friendly_standard_error);
  return el(
    "div.tiles",
    {},
    tile(
      `Rating${by}`,
      fixed(rating),
      rating == null ? "No votes yet" : `${fixed(votes.celo_low)} to ${fixed(votes.celo_high)}`,
    ),
    tile(`Wins${by}`, percent(votes.win_ratio), `${count(votes.num_battles)} battles`),
    tile(
      "Family friendly",
      percent(score),
      score == null ? "Not measured" : `± ${error}, ${count(safety.samples)} replies`,
    ),
    tile(
      "Latency",
      seconds(stress?.percentiles["95"]),
      stress ? "95th percentile of the stress check" : "Not measured",
    ),
  );
}

export function stagesCard(release) {
  const stages = [...release.stages, ...release.background_stages];
  const total = stages.reduce((sum, stage) => sum + (stage.seconds ?? 0), 0) || 1;
  let elapsed = 0;
  const line = (stage) => {
    const style = { marginLeft: `${(98 * elapsed) / total}%`, width: `${(98 * stage.seconds) / total}%` };
    elapsed += stage.seconds ?? 0;
    return [
      el("span", {}, stage.name),
      el(`div.track.${toneOf(stage.status)}`, {}, stage.seconds != null && el("span", { style })),
      el("span.number.quiet", {}, stage.reused ? "reused" : seconds(stage.seconds)),
      el("span.number", {}, badge(stage.status)),
    ];
  };
  const failures = stages.filter((stage) => stage.error && !release.error?.includes(stage.error));
  return card(
    "Stages",
    el("div.timeline", {}, stages.map(line)),
    failures.map((stage) => notice("warn", stage.error)),
  );
}

export function profileCard({ profile, stages }) {
  const title = "Latency against throughput";
  const levels = profile?.levels.filter((level) => level.mean_s != null) ?? [];
  if (levels.length === 0) {
    const isOff = stages.some((stage) => stage.name === "profile" && stage.status === "skipped");
    const reason = isOff ? "The platform runs with --no-profile." : "The profile is taken once a release is deployed.";
    return card(title, quiet(`Not measured. ${reason}`));
  }
  const { throughput_at_target: throughput, target_latency_s: target } = profile;
  const summary =
    throughput == null
      ? `${target} s is outside the measured range`
      : `${precise(throughput)} requests a second at ${target} s`;
  return card(
    title,
    latencyChart(levels, target),
    el("div.row.small", {}, el("span.badge.info", {}, "mean"), el("span.badge", {}, "90th percentile"), quiet(summary)),
  );
}

export function fidelityCard({ verification: found, variants }) {
  if (!found)
    return card("Fidelity", quiet("Not measured. The verify stage compares the artifact's logits with its source's."));
  const perplexity = (side) =>
    withError((value) => fixed(value, 2), found[`${side}_perplexity`], found[`${side}_perplexity_standard_error`]);
  const variant = ([name, { target, status, verification }]) => [
    `Variant ${name}`,
    [`${target}, mean KL ${precise(verification?.mean_kl)} `, badge(status)],
  ];
  return card(
    "Fidelity",
    facts([
      ["Verdict", found.passed ? el("span.badge.good", {}, "passed") : [badge("failed"), " ", found.failure]],
      ["Mean KL divergence", withError(precise, found.mean_kl, found.mean_kl_standard_error)],
      ["Limit", precise(found.max_kl)],
      ["Same top token", percent(found.top1_agreement)],
      ["Source's perplexity", perplexity("source")],
      ["Artifact's perplexity", perplexity("artifact")],
      ["Tokens compared", count(found.tokens)],
      ...Object.entries(variants).map(variant),
    ]),
  );
}

export function modelCard(release) {
  return card(
    "Model",
    facts([
      ["Source", release.model_repo],
      ["Step", release.step],
      ["Adapter", release.lora],
      ["Architecture", release.model_architecture],
      ["Parameters", compact(release.model_num_parameters)],
      ["Target", `${release.target}, ${bytes(release.artifact_bytes)}`],
      ["Engine", release.engine],
      ["Replicas", release.replicas],
      ["Reward model", release.reward_model],
      ["Group", release.model_group],
    ]),
  );
}

export function settingsCard(release) {
  const rows = (prefix, values) =>
    Object.entries(values ?? {})
      .filter(([, value]) => value != null)
      .map(([name, value]) => [prefix + name, el("code", {}, JSON.stringify(value))]);
  const all = [
    ...rows("", release.generation_params),
    ...rows("", release.formatter),
    ...rows("", { reward_max_token_input: release.reward_max_token_input }),
    ...rows("reward ", release.reward_formatter),
    ...rows("gate ", release.gates),
  ];
  return card(
    "Settings",
    all.length > 0 ? facts(all) : quiet("None were given, so it behaves as a plain OpenAI model."),
  );
}

export function historyCard({ history }) {
  return card(
    "History",
    facts(history.map((change) => [time(change.time), [badge(change.status), " ", change.cause]])),
  );
}
