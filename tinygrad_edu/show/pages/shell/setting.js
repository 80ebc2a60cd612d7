// While the reader types a setting, nothing changes until they have finished a good value.

/**
 * `read(text)` gives the value, or throws an Error that says what is needed. `apply(value)` is
 * called on Enter or on leaving the field. The page puts its own value in the field with `show`.
 */
function setting(input, { read, apply }) {
  let goodText = input.value;
  let isEdited = false;
  let complaint = null;

  function restore() {
    isEdited = false;
    if (input.value !== goodText) input.value = goodText;
    input.removeAttribute("aria-invalid");
  }

  /** Applies what was typed, or complains. Returns whether the field now holds a good value. */
  function commit() {
    if (!isEdited) return true;
    const text = input.value.trim();
    let value;
    try {
      value = read(text);
    } catch (error) {
      const reason = error.message.replace(/\.?$/, ".");
      complaint = `${reason} Nothing has changed.`;
      notify(complaint);
      input.setAttribute("aria-invalid", "true");
      return false;
    }
    if (complaint === byId("notice-text").textContent) notify("");
    goodText = text;
    restore();
    apply(value);
    return true;
  }

  input.addEventListener("input", () => {
    isEdited = true;
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") restore();
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if (commit()) input.blur(); // which also puts a phone's keyboard away
    else input.select();
  });
  input.addEventListener("blur", () => {
    if (document.activeElement === input) return; // the reader has only gone to another window
    commit();
    restore();
  });
  input.addEventListener("change", () => {
    // The arrows of a number field give a whole value at each press.
    if (input.type === "number" && document.hasFocus()) commit();
  });

  return {
    show(text) {
      goodText = String(text);
      if (!isEdited) restore();
    },
  };
}
