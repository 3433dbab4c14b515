// Shows the page that the address names. A page is given its element, the caller, and a signal that aborts on leaving.

import { get, setKey } from "./api.js";
import { battlePage } from "./battle.js";
import { el, fill } from "./dom.js";
import { leaderboardPage } from "./leaderboard.js";
import { empty, field, form, heading, linkButton } from "./parts.js";
import { playgroundPage } from "./playground.js";
import { releasePage } from "./release.js";
import { releasesPage } from "./releases.js";
import { submitPage } from "./submit.js";

const pages = new Map([
  ["", ["Leaderboard", leaderboardPage]],
  ["releases", ["Releases", (view) => (view.id ? releasePage(view) : releasesPage(view))]],
  ["playground", ["Playground", playgroundPage]],
  ["battle", ["Battle", battlePage]],
  ["submit", ["Submit", submitPage]],
]);

let leaving = new AbortController();

function signInPage({ main }) {
  const key = el("input", { type: "password", required: true, autocomplete: "off" });
  const outlet = el("div.stack");
  const signIn = async () => {
    setKey(key.value.trim());
    const me = await get("api/me").catch(() => null);
    if (me?.role) return show();
    setKey(null);
    throw new Error("That key is not known here, or was revoked.");
  };
  fill(
    main,
    heading("Sign in", "This platform needs a key. An admin makes one with: slipway key add YOUR_NAME"),
    form(
      "card.stack",
      outlet,
      signIn,
      field("Key", key),
      outlet,
      el("div", {}, el("button.primary", { type: "submit" }, "Sign in")),
    ),
  );
}

function showAccount(me) {
  const signOut = () => {
    setKey(null);
    show();
  };
  const button = el("button", { onclick: signOut }, "Sign out");
  fill(document.getElementById("account"), me.keys_required && me.role && el("div.row.quiet", {}, me.owner, button));
}

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const [name = "", id = ""] = location.hash.split("/").slice(1);
  const link = ([path, [title]]) => el("a", { href: `#/${path}`, "aria-current": path === name && "page" }, title);
  fill(document.querySelector("nav"), [...pages].map(link));
  // A page that is still loading draws into an element that is no longer shown.
  const main = el("main");
  document.querySelector("main").replaceWith(main);
  const { signal } = leaving;
  try {
    if (!pages.has(name)) throw new Error("There is no page at this address.");
    const [title, page] = pages.get(name);
    document.title = `${decodeURIComponent(id) || title} · Slipway`;
    const me = await get("api/me");
    showAccount(me);
    await (me.role ? page : signInPage)({ main, signal, me, id: decodeURIComponent(id) });
  } catch (error) {
    fill(main, empty("This page cannot be shown", error.message, linkButton("#/releases", "See the releases")));
  }
}

window.addEventListener("hashchange", show);
show();
