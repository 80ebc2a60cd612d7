// The line under the header shows news and warnings.

/** Shows plain text until the reader closes it or other text replaces it. "" takes it away. */
const notify = (() => {
  const LONGEST_CLICK_MS = 1000; // a list that opens keeps the end of its click to itself
  let latest = "";
  let clickTimer = null;

  function show() {
    // The line moves what is under it, which would spoil a click that has begun.
    if (clickTimer !== null) return;
    if (byId("notice-text").textContent !== latest) byId("notice-text").textContent = latest;
    byId("notice").hidden = !latest;
  }

  function endClick() {
    clearTimeout(clickTimer);
    clickTimer = null;
    show();
  }

  function beginClick() {
    clearTimeout(clickTimer);
    clickTimer = setTimeout(endClick, LONGEST_CLICK_MS);
  }

  addEventListener("mousedown", beginClick, { capture: true });
  addEventListener("mouseup", endClick, { capture: true });
  byId("notice-close").addEventListener("click", () => notify(""));
  return (text) => {
    latest = text;
    show();
  };
})();
