import { get, isServing, post } from "./api.js";
import { el, fill } from "./dom.js";
import {
  attempt,
  bubble,
  card,
  composer,
  empty,
  form,
  heading,
  linkButton,
  notice,
  quiet,
  releaseLink,
} from "./parts.js";

const verdicts = [
  ["model_a", "A is better"],
  ["tie", "Tie"],
  ["tie (bothbad)", "Both are bad"],
  ["model_b", "B is better"],
];

/** The releases' names are known only from the vote's `result`. */
function sides(battle, result) {
  const side = (letter) => {
    const model = `model_${letter}`;
    const title = result
      ? [releaseLink(result[model]), result.winner === model && el("span.badge.good", {}, "your pick")]
      : `Reply ${letter.toUpperCase()}`;
    return card(
      el("span.row", {}, title),
      el("p.text", {}, battle[`reply_${letter}`] || el("span.quiet", {}, "(empty)")),
    );
  };
  return el("div.halves", {}, side("a"), side("b"));
}

function showBattle(ring, outlet, battle) {
  const { messages, memory, prompt } = battle.conversation;
  const scene = el(
    "div.card.stack",
    {},
    [memory, prompt].filter(Boolean).map((text) => quiet(text)),
    messages.map(bubble),
  );
  const vote = async (winner) => {
    const result = await post(`api/battles/${encodeURIComponent(battle.id)}/vote`, { winner });
    fill(ring, scene, sides(battle, result), notice("good", "Your vote is counted."));
  };
  const button = ([winner, text]) => el("button", { onclick: () => attempt(ring, outlet, () => vote(winner)) }, text);
  fill(ring, scene, sides(battle), el("div.row.votes", {}, verdicts.map(button)));
}

export async function battlePage({ main }) {
  const top = heading("Battle", "Two releases answer the same message. You learn which they are after you vote.");
  const { releases } = await get("api/releases");
  if (releases.filter(isServing).length < 2) {
    return fill(
      main,
      top,
      empty(
        "A battle needs two deployed releases",
        "Ship another model, or another version of one.",
        linkButton("#/submit", "Submit a model"),
      ),
    );
  }
  const [ring, outlet] = [el("div.stack", { "aria-live": "polite" }), el("div.stack")];
  const box = composer("Write a message, or leave this empty for a built-in one", false);
  const start = async () => {
    const content = box.value.trim();
    fill(ring, quiet("Both are writing…"));
    try {
      showBattle(ring, outlet, await post("api/battles", content ? { messages: [{ role: "user", content }] } : {}));
      box.value = "";
    } catch (error) {
      fill(ring);
      throw error;
    }
  };
  const button = el("div", {}, el("button.primary", { type: "submit" }, "Start a battle"));
  fill(main, top, form("card.stack", outlet, start, box, button), outlet, ring);
}
