// This script keeps what is typed in the fields. It keeps it in this browser, and never in the
// address, where a shared link would give it away.

const savedWork = (() => {
  const fields = [...document.querySelectorAll("#sheet input")];
  const saved = memory(`tinygrad_edu ${data.key}`);
  const listeners = [];
  let typed = {}; // the text of each field, by its id
  let cleared = {}; // the texts that Clear has removed, and that Undo can bring back
  let isKept = true; // it is false in a browser that refuses to save

  function load() {
    if (!isKept) return;
    const found = saved.read();
    typed = found.typed ?? {};
    cleared = found.cleared ?? {};
  }

  function show() {
    for (const field of fields) {
      const text = typed[field.id] ?? "";
      if (field.value !== text) field.value = text;
    }
    byId("undo").hidden = Object.keys(cleared).length === 0;
    byId("clear").disabled = Object.keys(typed).length === 0;
    byId("not-kept").hidden = isKept;
    listeners.forEach((listener) => listener());
  }

  /** Makes one edit on top of what is saved, so that an older tab never undoes newer work. */
  function change(edit) {
    load();
    edit();
    isKept = saved.write({ typed, cleared });
    show();
  }

  for (const field of fields) {
    field.addEventListener("input", () => {
      change(() => {
        if (field.value) typed[field.id] = field.value;
        else delete typed[field.id];
      });
    });
  }
  byId("clear").addEventListener("click", () => {
    change(() => {
      cleared = { ...cleared, ...typed };
      typed = {};
    });
    byId("undo").focus();
  });
  byId("undo").addEventListener("click", () => {
    change(() => {
      typed = { ...cleared, ...typed }; // what has been typed since stays as it is
      cleared = {};
    });
    byId("clear").focus();
  });
  // Another tab has saved something, or the Back button has brought this page back.
  for (const type of ["storage", "pageshow"]) {
    addEventListener(type, () => {
      load();
      show();
    });
  }

  return {
    /** Fills in what was saved, and finds out whether this browser saves anything. */
    start: () => change(() => {}),
    onChange: (listener) => listeners.push(listener),
  };
})();
