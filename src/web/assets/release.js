import { get, isServing, poll, post, releasePath } from "./api.js";
import { el, fill, painter } from "./dom.js";
import { time } from "./format.js";
import { attempt, badge, bubble, card, heading, notice, quiet } from "./parts.js";
import { fidelityCard, historyCard, modelCard, profileCard, settingsCard, stagesCard, tiles } from "./release_cards.js";

const shownLogLines = 2000;

/** `run(action, body)` asks the platform for one. */
function actions(release, run) {
  const { submission_id: id, status, current } = release;
  const force = status === "protected";
  const warning = force ? " It is in an A/B test, which this ends." : "";
  const button = (text, action, question, spec = "button") =>
    el(spec, { onclick: () => (!question || confirm(question)) && run(action, { force }) }, text);
  const scale = () => {
    const replicas = prompt("Replicas", release.replicas);
    if (replicas) run("scale", { replicas: Number(replicas) });
  };
  return [
    isServing(release) && !current && button("Promote", "promote"),
    isServing(release) &&
      current &&
      button("Roll back", "rollback", `Point the name back to the release before ${id}?`),
    isServing(release) && el("button", { onclick: scale }, "Scale"),
    isServing(release) && button("Deactivate", "deactivate", `Stop serving ${id}?${warning}`),
    status === "inactive" && button("Redeploy", "redeploy"),
    status !== "torndown" &&
      button(
        "Tear down",
        "teardown",
        `Delete the artifacts of ${id}? Its record and battles stay.${warning}`,
        "button.danger",
      ),
  ];
}

function followLog(path, signal) {
  const log = el("pre.log", { role: "log", tabindex: 0 });
  let cursor = 0;
  const readOn = async () => {
    const part = await get(`${path}/logs?after=${cursor}`);
    if (part.lines.length === 0 || signal.aborted) return;
    cursor = part.cursor;
    const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
    const stamp = (line) => el("span.quiet", {}, new Date(line.time).toLocaleTimeString("en-GB"));
    log.append(...part.lines.map((line) => el("div", {}, stamp(line), "  ", line.text)));
    while (log.childElementCount > shownLogLines) log.firstChild.remove();
    if (follows) log.scrollTop = log.scrollHeight;
    await readOn();
  };
  return { log, readOn };
}

function flaggedCard(path) {
  const list = el("div.stack");
  const entry = ({ conversation, reply, reason }) =>
    el(
      "div.card.stack",
      {},
      conversation.messages.slice(-1).map(bubble),
      bubble({ content: reply }),
      el("div", {}, el("span.badge.bad", {}, reason)),
    );
  const load = async () => {
    const { flagged } = await get(`${path}/flagged`);
    fill(list, flagged.length > 0 ? flagged.map(entry) : quiet("The judge has flagged nothing."));
  };
  const node = el(
    "details.card",
    { ontoggle: () => node.open && attempt(node, list, load) },
    el("summary", {}, "Flagged replies"),
    list,
  );
  return node;
}

export async function releasePage({ main, signal, me, id }) {
  // The address may hold a name, which can move while the page is open.
  const path = releasePath((await get(releasePath(id))).submission_id);
  const isAdmin = me.role === "admin";
  const [top, outlet, body] = [el("div.stack"), el("div.stack"), el("div.stack", { style: { gap: "16px" } })];
  const { log, readOn } = followLog(path, signal);
  const run = (action, request) =>
    attempt(top, outlet, async () => {
      await post(`${path}/${action}`, request);
      await refresh();
    });
  const paintTop = painter(top, (release) => {
    const about = [
      release.developer_uid,
      time(release.timestamp),
      release.current && `answers as ${release.names.join(", ")}`,
    ];
    const chat = el("a.button.primary", { href: `#/playground/${encodeURIComponent(release.submission_id)}` }, "Chat");
    return heading(
      el("span.row", {}, release.submission_id, badge(release.status)),
      about.filter(Boolean).join(" · "),
      isServing(release) && chat,
      isAdmin && actions(release, run),
    );
  });
  const paintBody = painter(body, (release) => [
    release.error && notice("bad", release.error),
    tiles(release),
    release.safety?.reason && el("p.quiet.small", {}, `No family-friendly score: ${release.safety.reason}`),
    el(
      "div.halves",
      {},
      [stagesCard, profileCard, fidelityCard, modelCard, settingsCard, historyCard].map((draw) => draw(release)),
    ),
  ]);
  async function refresh() {
    const release = await get(path);
    paintTop(release);
    paintBody(release);
  }
  fill(main, top, outlet, body, isAdmin && [card("Log", log), flaggedCard(path)]);
  await poll(signal, 1, () => Promise.all([refresh(), isAdmin && readOn()]));
}
