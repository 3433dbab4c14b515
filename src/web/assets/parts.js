// The pieces that pages share.

import { el, fill } from "./dom.js";

const tones = {
  deployed: "good",
  done: "good",
  win: "good",
  protected: "info",
  running: "info",
  pending: "warn",
  queued: "warn",
  failed: "bad",
  loss: "bad",
};

export const toneOf = (status) => tones[status] ?? "";
export const badge = (status) => el(`span.badge.${toneOf(status)}`, {}, status.replaceAll("_", " "));
export const notice = (tone, text) => el(`p.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, text);
export const quiet = (...text) => el("p.quiet", {}, text);
export const card = (title, ...body) => el("section.card", {}, el("h2", {}, title), el("div.stack", {}, body));
export const releaseHref = (id) => `#/releases/${encodeURIComponent(id)}`;
export const releaseLink = (id) => el("a", { href: releaseHref(id) }, id);
export const linkButton = (href, text) => el("a.button.primary", { href }, text);
export const bubble = ({ role, content }) => el(`p.message.text.${role === "user" ? "user" : ""}`, {}, content);

export function heading(title, subtitle, ...tools) {
  return el("div.row.spread", {}, el("div", {}, el("h1", {}, title), quiet(subtitle)), el("div.row", {}, tools));
}

export function empty(title, advice, ...more) {
  return el("section.card.empty", {}, el("h2", {}, title), quiet(advice), more);
}

export function field(label, control, hint) {
  return el("label", {}, label, control, hint && el("span.quiet.small", {}, hint));
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return el(
    "dl",
    {},
    given.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
}

/** A column is [title, classes, cell of a row]. The class "wide" leaves it out on a phone. */
export function table(columns, rows) {
  const head = el(
    "tr",
    {},
    columns.map(([title, classes]) => el(`th.${classes}`, { scope: "col" }, title)),
  );
  const line = (row) =>
    el(
      "tr",
      {},
      columns.map(([, classes, cell]) => el(`td.${classes}`, {}, cell(row))),
    );
  return el("div.card.table", {}, el("table", {}, el("thead", {}, head), el("tbody", {}, rows.map(line))));
}

/** Runs `work` with the buttons inside `scope` disabled, and shows in `outlet` what goes wrong. */
export async function attempt(scope, outlet, work) {
  const buttons = [...scope.querySelectorAll("button:enabled")];
  for (const button of buttons) button.disabled = true;
  fill(outlet);
  try {
    await work();
  } catch (error) {
    fill(outlet, notice("bad", error.message));
  } finally {
    for (const button of buttons) button.disabled = false;
  }
}

/** A form that runs `work` when it is submitted. */
export function form(spec, outlet, work, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(node, outlet, work);
  };
  const node = el(`form.${spec}`, { onsubmit }, children);
  return node;
}

/** A box in which Enter submits the form, and Shift-Enter breaks the line. */
export function composer(placeholder, required) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.querySelector("button[type=submit]").click();
  };
  return el("textarea", { rows: 2, placeholder, required, "aria-label": "Message", onkeydown });
}
