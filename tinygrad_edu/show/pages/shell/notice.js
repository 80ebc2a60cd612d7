// The line under the header, for news and warnings.

/** Shows plain text until the reader closes it or other text replaces it. "" takes it away. */
const notify = (() => {
  const LONGEST_CLICK_MS = 1000;
  let latest = "";
  let deadline = 0;

  function show() {
    // The line moves what is under it, which would spoil a click that has begun.
    if (document.querySelector(":active") && performance.now() < deadline) {
      requestAnimationFrame(show);
      return;
    }
    if (byId("notice-text").textContent !== latest) byId("notice-text").textContent = latest;
    byId("notice").hidden = !latest;
  }

  byId("notice-close").addEventListener("click", () => notify(""));
  return (text) => {
    latest = text;
    deadline = performance.now() + LONGEST_CLICK_MS;
    show();
  };
})();
