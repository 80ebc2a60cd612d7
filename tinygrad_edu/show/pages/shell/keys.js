// This decides who gets a key. The page gets its keys wherever the focus is, and PageUp and
// PageDown always.
//
// But a control that the reader has tabbed to or is typing in keeps the keys that work it, until
// they have finished with it: by Enter on a good answer, or by a choice from its list.

/** Adds keys to the page, as `{key: action}` with the names of `KeyboardEvent.key`. */
const shortcuts = (() => {
  const KEYS_OF_CONTROLS = [
    { selector: "button, summary, a, select, [role=button]", keys: /^( |Enter)$/ },
    { selector: "[type=checkbox], [type=radio]", keys: /^ $/ },
    { selector: "[type=range], [type=radio]", keys: /^(Arrow.*|Home|End)$/ },
  ];
  const actions = new Map();
  let isInUse = true; // whether the control with the focus is in use

  const isPageKey = (key) => key === "PageUp" || key === "PageDown";

  /** Says whether a key helps to correct an answer that Enter has just marked as wrong. */
  function isForMending(field, key) {
    if (field.ariaInvalid !== "true" || field.selectionStart !== field.selectionEnd) return false;
    if (key === "ArrowRight" || key === "End") return field.selectionEnd < field.value.length;
    return ["ArrowLeft", "Home", " ", "."].includes(key);
  }

  /** Says whether a text field that has the focus should get this key, and not the page. */
  function isForField(field, { key, shiftKey }) {
    if (key === "Enter") return true;
    if (key === "?") return false; // it asks for help, and is part of no number
    const isMove = /^(Arrow(Left|Right)|Home|End| )$/.test(key);
    if (isMove && field.value === "") return false;
    if (isInUse || (isMove && shiftKey) || isForMending(field, key)) return true;
    // The start of a number takes the field up again. A clicker's "." must not spoil its text.
    if (key === ".") return field.value === "" || field.selectionStart !== field.selectionEnd;
    return /^[\d+=-]$/.test(key);
  }

  /** Says whether the control that has the focus should get this key, and not the page. */
  function isForControl(control, event) {
    if (isPageKey(event.key)) return false;
    if (/^Arrow(Up|Down)$/.test(event.key)) {
      // These work a list or a counter one choice at a time, so a choice cannot end their use.
      if (control.matches("select, [type=number]")) return true;
      if (isTextField(control)) return false;
    }
    if (isTextField(control)) return isForField(control, event);
    const applies = ({ selector, keys }) => control.matches(selector) && keys.test(event.key);
    return isInUse && KEYS_OF_CONTROLS.some(applies);
  }

  function onKey(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !key) return;
    const isField = isTextField(target);
    const action = actions.get(key.toLowerCase());
    const isForPage = action && !isForControl(target, event);

    if (isField && (key === "Enter" || isPageKey(key))) isInUse = false;
    // A clicker sends F5 to start a slide show. A reload would end full screen, or a notebook.
    if (key === "F5" && (document.fullscreenElement || !address.exists)) event.preventDefault();
    if (!isForPage) return;

    event.preventDefault();
    event.stopPropagation();
    if (key === " " && !isField) target.blur(); // or releasing Space may still press it
    action(event);
    // A key that sends the reader to a field, other than by stepping, has put it to use.
    const focused = document.activeElement;
    if (focused !== target && isTextField(focused) && !isPageKey(key)) isInUse = true;
  }

  function onPointerDown({ target }) {
    isInUse = isTextField(target.closest("label")?.control ?? target);
  }

  function onInput({ target }) {
    if (isTextField(target)) isInUse = true;
    if (target.matches("select")) isInUse = false;
  }

  // These three hear of an event before any control does.
  addEventListener("keydown", onKey, { capture: true });
  addEventListener("pointerdown", onPointerDown, { capture: true });
  addEventListener("input", onInput, { capture: true });
  // Only the release is heard of a Tab that comes in from the address bar.
  for (const type of ["keydown", "keyup"]) {
    addEventListener(type, ({ key }) => {
      if (key === "Tab") isInUse = true;
    });
  }
  addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && isTextField(target)) target.blur();
  });

  // A control that is disabled while it has the focus would swallow every key.
  const releaseFocus = () => {
    if (document.activeElement?.disabled) document.activeElement.blur();
  };
  new MutationObserver(releaseFocus).observe(document.body, {
    subtree: true,
    attributeFilter: ["disabled"],
  });

  return (more) => {
    for (const [key, action] of Object.entries(more)) actions.set(key.toLowerCase(), action);
  };
})();

// A clicker sends these to blank the screen. A list would take them for the start of a choice.
shortcuts({ b() {}, "."() {} });
