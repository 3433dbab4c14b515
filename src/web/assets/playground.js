import { get, isServing, post } from "./api.js";
import { el, fill } from "./dom.js";
import { fixed } from "./format.js";
import { bubble, card, composer, empty, field, form, heading, linkButton, quiet } from "./parts.js";

function candidateList(reply, chosenText) {
  const ranked = reply.candidates.toSorted((one, other) => (other.reward ?? -Infinity) - (one.reward ?? -Infinity));
  const chosen = ranked.find((candidate) => candidate.text === chosenText) ?? ranked[0];
  const line = (candidate) =>
    el(
      "div.candidate",
      {},
      el("code.number", {}, fixed(candidate.reward, 3)),
      el("p.text", {}, candidate.text || el("span.quiet", {}, "(empty)")),
      candidate === chosen && el("span.badge.good", {}, "chosen"),
    );
  const measure = reply.ranked_by === "reward_model" ? "reward" : "mean log-probability, a weak guide";
  const title = ranked.length > 1 ? `${ranked.length} candidates, by ${measure}` : "1 candidate";
  return el("details", { open: ranked.length > 1 }, el("summary.quiet.small", {}, title), ranked.map(line));
}

function settingsPanel(releases, id) {
  const option = ({ submission_id: name }) => el("option", { value: name, selected: name === id }, name);
  const number = (placeholder, min, step = 1) => el("input", { type: "number", placeholder, min, step });
  const controls = {
    model: ["Release", el("select", {}, releases.map(option))],
    best_of: ["Best of", number("", 1)],
    max_tokens: ["Most tokens", number("", 1)],
    temperature: ["Temperature", number("The release's", 0, "any")],
    bot_name: ["Bot's name", el("input", { placeholder: "Assistant" })],
    memory: ["Persona", el("textarea", { rows: 3, placeholder: "Who the bot is" })],
  };
  const control = (name) => controls[name][1];
  const selected = () => releases.find((release) => release.submission_id === control("model").value);
  const takeDefaults = () => {
    control("best_of").value = selected().generation_params?.best_of ?? 4;
    control("max_tokens").value = selected().generation_params?.max_output_tokens ?? 64;
  };
  control("model").addEventListener("change", takeDefaults);
  takeDefaults();
  const values = () =>
    Object.fromEntries(
      Object.entries(controls)
        .filter(([, [, input]]) => input.value !== "")
        .map(([name, [, input]]) => [name, input.type === "number" ? input.valueAsNumber : input.value]),
    );
  return {
    values,
    node: card(
      "Settings",
      Object.values(controls).map(([label, input]) => field(label, input)),
    ),
  };
}

export async function playgroundPage({ main, id }) {
  const releases = (await get("api/releases")).releases.filter(isServing);
  const top = heading("Playground", "Chat with a release, and see every candidate that it chose from.");
  if (releases.length === 0) {
    return fill(
      main,
      top,
      empty(
        "Nothing is being served",
        "A release can be tried here once it is deployed.",
        linkButton("#/submit", "Submit a model"),
      ),
    );
  }
  const settings = settingsPanel(releases, id);
  const [thread, outlet] = [el("div.stack", { "aria-live": "polite" }), el("div.stack")];
  const box = composer("Write a message", true);
  let messages = [];
  const send = async () => {
    const question = { role: "user", content: box.value };
    const waiting = el("div.stack", {}, bubble(question), quiet("Writing…"));
    thread.append(waiting);
    try {
      const request = { ...settings.values(), messages: [...messages, question], return_candidates: true };
      const reply = await post("v1/chat/completions", request);
      const answer = { role: "assistant", content: reply.choices[0].message.content ?? "" };
      messages.push(question, answer);
      thread.append(bubble(question), bubble(answer), candidateList(reply, answer.content));
      if (box.value === question.content) box.value = "";
    } finally {
      waiting.remove();
    }
  };
  const clear = () => {
    messages = [];
    fill(thread);
  };
  const buttons = el(
    "div.row",
    {},
    el("button.primary", { type: "submit" }, "Send"),
    el("button", { type: "button", onclick: clear }, "New chat"),
  );
  fill(
    main,
    top,
    el("div.workbench", {}, form("card.stack", outlet, send, thread, outlet, box, buttons), settings.node),
  );
}
