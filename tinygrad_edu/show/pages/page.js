// What all the pages share. A page's own scripts follow this one.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/** What a page keeps over a reload. In a notebook's frame, the browser lets it keep nothing. */
function memory(key) {
  return {
    read() {
      try {
        return JSON.parse(localStorage.getItem(key)) ?? {};
      } catch {
        return {};
      }
    },
    write(state) {
      try {
        localStorage.setItem(key, JSON.stringify(state));
      } catch {
        // It is lost at the next reload.
      }
    },
  };
}

/** A typed number, or else NaN. It is read just as tutor/homework/typed.py reads it. */
function readNumber(typed) {
  let text = typed.replace(/(?<=10)(?=[⁻⁰¹²³⁴-⁹])/g, "^").replace(/(?<=\d)(?=[¼-¾⅐-⅞⁰¹²³⁴-⁹])/g, " ");
  text = text.normalize("NFKC").replace(/\p{Cf}/gu, "").replace(/[−‐‑‒–—﹣]/g, "-").replaceAll("⁄", "/");
  text = text.toLowerCase().trim().replace(/^['=≈]+/, "").trim();
  const grouped = text.match(/^[+-]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*(?!\1)[.,]\d+$/);
  if (grouped) text = text.replaceAll(grouped[1], "");
  text = text.replaceAll(",", ".").replace(/\s*[×x*·]\s*10\^\(?([+-]?\d+)\)?$/, "e$1");
  text = text.replace(/\.(\d{3,} )+\d+$/, (digits) => digits.replaceAll(" ", ""));
  const parts = text.replace(/(?<!\d)\s+|\s+(?![\d\s])/g, "").split("/");
  if (parts.length > 2 || !parts.every((part) => /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(part))) return NaN;
  return parts[0] / (parts[1] ?? 1);
}

/** JavaScript has none. The terms of this series all have one sign, so nothing cancels. */
function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = 0;
  for (let n = 1, term = x; sum + term !== sum; n += 2, term *= (2 * x * x) / n) sum += term;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** The state in the URL's hash, so that a reload keeps it and a link shares it. */
const address = (() => {
  const [GAP_MS, BURST] = [400, 20]; // Safari throws after 100 changes in 30 s
  const parse = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const listeners = [];
  let state = parse();
  let busyUntil = 0;
  let timer = null;

  function publish() {
    timer = null;
    busyUntil = Math.max(busyUntil, performance.now()) + GAP_MS;
    const hash = String(new URLSearchParams(state));
    try {
      history.replaceState(null, "", location.href.split("#")[0] + (hash && `#${hash}`));
    } catch {
      // A notebook's frame has no address of its own.
    }
  }

  addEventListener("hashchange", () => {
    state = parse();
    listeners.forEach((listener) => listener({ ...state }));
  });
  return {
    read: () => ({ ...state }),
    /** Merges these keys in. A null removes its key. */
    write(changes) {
      const kept = Object.entries({ ...state, ...changes }).filter(([, value]) => (value ?? null) !== null);
      const merged = Object.fromEntries(kept.map(([key, value]) => [key, String(value)]));
      if (JSON.stringify(merged) === JSON.stringify(state)) return;
      state = merged;
      if (busyUntil - performance.now() >= BURST * GAP_MS) timer ??= setTimeout(publish, GAP_MS);
      else publish();
    },
    /** For when the reader follows or edits a link. `write` does not call it. */
    onChange: (listener) => listeners.push(listener),
  };
})();

/** Adds keyboard shortcuts, as `{key: action}` with the names of `KeyboardEvent.key`. */
const shortcuts = (() => {
  const TEXT_FIELD = "textarea, input:not([type=checkbox], [type=radio], [type=range], [type=button], [type=file])";
  const OWN_KEYS = [
    ["button, summary, a, [type=button], [type=file], [role=button]", /^( |Enter)$/],
    ["[type=checkbox], [type=radio]", /^ $/],
    ["[type=range], [type=radio]", /^(Arrow|Page|Home|End)/],
    ["select", /./],
  ];
  const actions = new Map();
  let wasClicked = false; // a clicked control keeps the focus, though nobody means to type at it

  addEventListener("pointerdown", () => (wasClicked = true), true);
  addEventListener("keyup", (event) => (wasClicked &&= event.key !== "Tab"), true);
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.matches(TEXT_FIELD)) {
      if (key === "Escape") target.blur();
      return;
    }
    const action = actions.get(key.toLowerCase());
    const isOwn = OWN_KEYS.some(([kind, keys]) => target.matches(kind) && keys.test(key));
    if (!action || (isOwn && !wasClicked)) return;
    event.preventDefault();
    if (isOwn) target.blur(); // or releasing Space may still press it
    action(event);
  });
  return (more) => Object.entries(more).forEach(([key, action]) => actions.set(key.toLowerCase(), action));
})();

{
  const root = document.documentElement;
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  const applyTheme = () => {
    const { theme } = address.read();
    root.classList.toggle("dark", theme === "dark" || (theme !== "light" && darkness.matches));
  };
  darkness.addEventListener("change", applyTheme);
  address.onChange(applyTheme);
  applyTheme();
  byId("theme").addEventListener("click", () => {
    address.write({ theme: root.matches(".dark") ? "light" : "dark" });
    applyTheme();
  });

  const toggleFullScreen = () => {
    const request = document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen();
    request.catch(() => {}); // the browser may say no
  };
  byId("full-screen").hidden = !document.fullscreenEnabled;
  byId("full-screen").addEventListener("click", toggleFullScreen);
  if (document.fullscreenEnabled) shortcuts({ f: toggleFullScreen });
}
