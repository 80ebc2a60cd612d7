// The address is the state: a reload keeps it, and a link shares it.

const address = (() => {
  // Browsers refuse a flood of new addresses, Safari at 100 in 30 s. So after a burst, the address
  // changes only once in each gap, and at the end of whatever the reader does.
  const GAP_MS = 400;
  const BURST = 20;
  const WARNINGS = {
    edited: "This link was edited or cut short, so it may not show what its sender saw.",
    damaged: "This link is cut short or damaged, so this is not what its sender saw.",
    foreign: "This link was made for a page with other data, so this is not what its sender saw.",
    lacking:
      "This is not what the link’s sender saw, which was too large for a link. " +
      "Ask for it as a file, and open that under Share.",
  };

  const lastVisit = memory(`tinygrad_edu ${location.pathname}`, "sessionStorage");
  const changeListeners = [];
  const sizeListeners = [];
  let state = {};
  let isStale = false;
  let isTooLarge = false;
  let busyUntil = 0;
  let timer = null;

  const linkInBar = () => location.hash.slice(1);
  const exists = location.protocol !== "about:"; // a notebook's frame has no address

  function publish() {
    clearTimeout(timer);
    timer = null;
    if (!isStale || !exists) return;
    busyUntil = Math.min(Math.max(busyUntil, performance.now()), burstEnd()) + GAP_MS;
    const whole = stateLinks.whole(state);
    const link = stateLinks.shortened(whole);
    const url = new URL(location.href);
    url.hash = link;
    try {
      // The tab's history keeps all of it over a reload, even if the link cannot.
      history.replaceState({ link, whole }, "", url);
    } catch {
      // Some browsers refuse aloud and others in silence, so the next line looks for itself.
    }
    isStale = linkInBar() !== link;
    if (isStale) timer = setTimeout(publish, GAP_MS);
    if (isTooLarge !== (link !== whole)) {
      isTooLarge = link !== whole;
      sizeListeners.forEach((listener) => listener(isTooLarge));
    }
  }

  const burstEnd = () => performance.now() + BURST * GAP_MS;

  function publishSoon() {
    isStale = true;
    if (busyUntil < burstEnd()) publish();
    else timer ??= setTimeout(publish, GAP_MS);
  }

  /** The state that the address stands for, or null. It warns of any fault. */
  function stateInBar() {
    let link = linkInBar();
    if (history.state?.link === link) link = history.state.whole;
    const found = stateLinks.read(link);
    if (found.fault) notify(WARNINGS[found.fault]);
    return found.state ?? null;
  }

  /** After a reload, what the page had come to since the address last changed. Or else null. */
  function stateBeforeReload() {
    const { link, whole } = lastVisit.read();
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    if (!isReload || link !== linkInBar()) return null;
    return stateLinks.read(whole).state ?? null;
  }

  function replace(newState) {
    state = newState;
    changeListeners.forEach((listener) => listener({ ...state }));
    publishSoon();
  }

  /** The state in a link that differs from `old` only in short settings, or else null. */
  function editedByHand(old, link) {
    const { check: oldCheck, ...before } = Object.fromEntries(new URLSearchParams(old));
    const { check, ...after } = Object.fromEntries(new URLSearchParams(link));
    if (!check || check !== oldCheck || isTooLarge || old.startsWith(link)) return null;
    const isIntact = (key) => before[key].length <= 10 || before[key] === after[key];
    return Object.keys(before).every(isIntact) ? after : null;
  }

  addEventListener("hashchange", (event) => {
    notify("");
    const old = new URL(event.oldURL).hash.slice(1);
    const found = editedByHand(old, linkInBar()) ?? stateInBar();
    if (found) replace(found);
    else publishSoon();
  });
  for (const type of ["click", "change", "keyup", "pointerup", "blur"]) {
    addEventListener(type, publish);
  }
  addEventListener("pagehide", () => {
    lastVisit.write(isStale ? { link: linkInBar(), whole: stateLinks.whole(state) } : {});
  });

  state = stateBeforeReload() ?? stateInBar() ?? {};
  // Once the page has set itself up, the address says what it really shows.
  addEventListener("DOMContentLoaded", publishSoon);

  return {
    exists,
    read: () => ({ ...state }),

    /** Merges these keys in, as strings. A null removes its key. "check" is not to be used. */
    write(changes) {
      let hasChanged = false;
      for (const [key, value] of Object.entries(changes)) {
        const before = state[key];
        if (value === null || value === undefined) delete state[key];
        else state[key] = String(value);
        if (state[key] !== before) hasChanged = true;
      }
      if (hasChanged) publishSoon();
    },

    /** Puts another state in the place of this one, and tells the page. */
    replace,

    /** For when the reader follows a link, edits it or opens a file. `write` does not call it. */
    onChange: (listener) => changeListeners.push(listener),

    /** For when the state outgrows the address (true), or fits again (false). */
    onTooLarge: (listener) => sizeListeners.push(listener),
  };
})();
