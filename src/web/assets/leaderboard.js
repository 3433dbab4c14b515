import { get, poll } from "./api.js";
import { intervalBar } from "./charts.js";
import { el, fill, painter } from "./dom.js";
import { count, fixed, percent, precise, withError } from "./format.js";
import { badge, empty, heading, linkButton, notice, quiet, releaseLink, table } from "./parts.js";

function standings(board) {
  const rated = board.models.filter((model) => model.celo_rating != null);
  const least = Math.min(...rated.map((model) => model.celo_low));
  const most = Math.max(...rated.map((model) => model.celo_high));
  const release = (model) => [
    releaseLink(model.submission_id),
    el(
      "p.quiet.small",
      {},
      [model.developer_uid, board.groups > 1 && model.rating_group && `group ${model.rating_group}`]
        .filter(Boolean)
        .join(" · "),
    ),
  ];
  const rating = (model) =>
    model.celo_rating == null
      ? "–"
      : [
          el("strong", {}, fixed(model.celo_rating)),
          el("p.quiet.small", {}, `${fixed(model.celo_low)} to ${fixed(model.celo_high)}`),
        ];
  const interval = (model) =>
    model.celo_rating == null
      ? quiet("No votes yet")
      : intervalBar(model.celo_rating, model.celo_low, model.celo_high, least, most);
  const safety = (model) => withError(percent, model.family_friendly_score, model.family_friendly_standard_error);
  return table(
    [
      ["#", "quiet", (model) => count(model.rank)],
      ["Release", "", release],
      ["Rating", "number", rating],
      ["95% interval", "", interval],
      ["Battles", "number.wide", (model) => count(model.num_battles)],
      ["Wins", "number.wide", (model) => percent(model.win_ratio)],
      ["Family friendly", "number.wide", safety],
      ["Status", "wide", (model) => badge(model.status)],
    ],
    board.models,
  );
}

function abTests(tests) {
  const result = (test) => [
    badge(test.outcome ?? test.status),
    el("p.quiet.small", {}, test.promoted ? `${test.promoted} promoted` : test.reason),
  ];
  return table(
    [
      ["Challenger", "", (test) => releaseLink(test.challenger)],
      ["Champion", "", (test) => releaseLink(test.champion)],
      ["Voters", "wide", (test) => (test.judge ? "A judge model" : "People")],
      ["Won, lost, tied", "number.wide", (test) => `${test.wins}, ${test.losses}, ${test.ties}`],
      ["p-value", "number.wide", (test) => precise(test.p_value)],
      ["Result", "", result],
    ],
    tests,
  );
}

function draw({ board, tests }) {
  if (board.models.length === 0) {
    return empty(
      "No releases to rank yet",
      "Ship two models and let them battle. Each vote moves their ratings and narrows the intervals.",
      el("pre", {}, "slipway ship HuggingFaceTB/SmolLM2-135M-Instruct"),
      linkButton("#/submit", "Submit a model"),
    );
  }
  const advice =
    board.votes === "people"
      ? "Nobody has voted yet. Start on the Battle page."
      : "No judge model has voted yet. Run: slipway ab CHALLENGER CHAMPION --judge MODEL";
  return [
    board.warning && notice("warn", board.warning),
    board.battles === 0 && notice("info", advice),
    standings(board),
    el(
      "p.quiet.small",
      {},
      `A Bradley-Terry fit of ${count(board.battles)} battles on the Elo scale. A tie is half a win.`,
    ),
    tests.length > 0 && [el("h3", {}, "A/B tests"), abTests(tests)],
  ];
}

/** People, unless only judges have voted. */
async function usualVoters() {
  const hasVotes = async (voters) => (await get(`api/leaderboard?votes=${voters}`)).battles > 0;
  return !(await hasVotes("people")) && (await hasVotes("judges")) ? "judges" : "people";
}

export async function leaderboardPage({ main, signal, id }) {
  const votes = ["people", "judges"].includes(id) ? id : await usualVoters();
  const choice = (voters, text) =>
    el("button", { "aria-pressed": String(voters === votes), onclick: () => location.assign(`#//${voters}`) }, text);
  const body = el("div.stack");
  const paint = painter(body, draw);
  fill(
    main,
    heading(
      "Leaderboard",
      "Releases ranked by blind votes.",
      choice("people", "People"),
      choice("judges", "Judge models"),
    ),
    body,
  );
  await poll(signal, 3, async () => {
    const [board, { tests }] = await Promise.all([get(`api/leaderboard?votes=${votes}`), get("api/ab")]);
    paint({ board, tests });
  });
}
