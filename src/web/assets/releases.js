import { get, poll } from "./api.js";
import { el, fill, painter } from "./dom.js";
import { bytes, compact, time } from "./format.js";
import { badge, empty, heading, linkButton, releaseLink, table } from "./parts.js";

function draw(releases) {
  if (releases.length === 0) {
    return empty("No releases yet", "A model that you submit is converted, verified, deployed and scored here.");
  }
  const name = (release) => [
    releaseLink(release.submission_id),
    el("p.quiet.small", {}, release.names.length > 0 && `answers as ${release.names.join(", ")}`),
  ];
  const status = (release) => [
    badge(release.status),
    el("p.quiet.small", {}, release.stages.find((stage) => ["running", "failed"].includes(stage.status))?.name),
  ];
  return table(
    [
      ["Release", "", name],
      ["Status", "", status],
      ["Target", "", (release) => release.target],
      ["Parameters", "number.wide", (release) => compact(release.model_num_parameters)],
      ["Size", "number.wide", (release) => bytes(release.artifact_bytes)],
      ["Developer", "wide", (release) => release.developer_uid ?? "–"],
      ["Submitted", "number.wide", (release) => time(release.timestamp)],
    ],
    releases,
  );
}

export async function releasesPage({ main, signal, me }) {
  const body = el("div.stack");
  const paint = painter(body, draw);
  fill(
    main,
    heading("Releases", "Newest first.", me.role === "admin" && linkButton("#/submit", "Submit a model")),
    body,
  );
  await poll(signal, 2, async () => paint((await get("api/releases")).releases));
}
