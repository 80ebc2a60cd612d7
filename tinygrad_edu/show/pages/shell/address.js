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
    lacking: "This is not what the link’s sender saw, which was too large for a link. " +
      "Ask them for it as a file.",
  };
  const IN_ADDRESS = "The address holds what you see: copy it to share it. A file can hold it too.";
  const TOO_LARGE = "This is too large for an address, so a link will not show it. Share a file.";
  const NO_ADDRESS = "A page in a notebook has no address. A file can hold what you see.";

  const exists = location.protocol !== "about:"; // a notebook's frame has no address
  const lastVisit = memory(`tinygrad_edu ${location.pathname}`, "sessionStorage");
  const listeners = [];
  let state = {};
  let isStale = false; // whether the state has changed since the address did
  let isTooLarge = false;
  let busyUntil = 0; // each change of address adds a gap to this time
  let timer = null;

  const linkInBar = () => location.hash.slice(1);
  const endOfBurst = () => performance.now() + BURST * GAP_MS;

  // From the state to the address

  /** Writes the state into the address now, if it has changed. */
  function publish() {
    clearTimeout(timer);
    timer = null;
    if (!isStale || !exists) return;
    busyUntil = Math.min(Math.max(busyUntil, performance.now()), endOfBurst()) + GAP_MS;
    const whole = stateLinks.whole(state);
    const link = stateLinks.shortened(whole);
    const url = new URL(location.href);
    url.hash = link;
    try {
      // The tab's history keeps all of it, even if the link cannot.
      history.replaceState({ link, whole }, "", url);
    } catch {
      // Some browsers refuse aloud and others in silence, so the next line looks for itself.
    }
    isStale = linkInBar() !== link;
    if (isStale) timer = setTimeout(publish, GAP_MS);
    tellOfSize(link !== whole);
  }

  /** Publishes at once, unless a burst has been used up. Then it waits for a gap. */
  function publishSoon() {
    isStale = true;
    if (busyUntil < endOfBurst()) publish();
    else timer ??= setTimeout(publish, GAP_MS);
  }

  function tellOfSize(isTooLargeNow) {
    if (isTooLargeNow === isTooLarge) return;
    isTooLarge = isTooLargeNow;
    shareBar.say(isTooLarge ? TOO_LARGE : IN_ADDRESS);
    shareBar.setOpen(isTooLarge);
  }

  // From the address to the state

  /** Returns the state that the address stands for, or null. It warns of any fault. */
  function stateInBar() {
    let link = linkInBar();
    if (history.state?.link === link) link = history.state.whole;
    const found = stateLinks.read(link);
    if (found.fault) notify(WARNINGS[found.fault]);
    if (found.fault === "lacking") shareBar.setOpen(true);
    return found.state ?? null;
  }

  /** After a reload, returns the state as it was left, which the address may have lagged behind. */
  function stateBeforeReload() {
    const { link, whole } = lastVisit.read();
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    if (!isReload || link !== linkInBar()) return null;
    return stateLinks.read(whole).state ?? null;
  }

  function replace(newState) {
    state = newState;
    listeners.forEach((listener) => listener({ ...state }));
    publishSoon();
    publish();
  }

  addEventListener("hashchange", (event) => {
    notify("");
    const oldLink = new URL(event.oldURL).hash.slice(1);
    const found = stateLinks.readEdit(oldLink, linkInBar()) ?? stateInBar();
    if (found) replace(found);
    else publishSoon();
  });
  for (const type of ["click", "change", "keyup", "pointerup", "blur"]) {
    addEventListener(type, publish);
  }
  addEventListener("pagehide", () => {
    if (!isStale && !isTooLarge) return;
    lastVisit.write({ link: linkInBar(), whole: stateLinks.whole(state) });
  });
  // Once the page has set itself up, the address says what it really shows.
  addEventListener("DOMContentLoaded", publishSoon);

  shareBar.say(exists ? IN_ADDRESS : NO_ADDRESS);
  state = stateBeforeReload() ?? stateInBar() ?? {};
  lastVisit.write({});

  return {
    exists,
    read: () => ({ ...state }),

    /** Merges these keys in, as strings. A null removes its key. The key "check" is taken. */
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

    /** Calls `listener(state)` whenever the reader follows a link, edits it or opens a file. */
    onChange: (listener) => listeners.push(listener),
  };
})();
