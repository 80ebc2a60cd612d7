// The fields, and what is typed in them. A change is saved by itself, on top of what is saved
// already, so that an older tab never writes over newer work.
const fields = [...document.querySelectorAll("#sheet input")];

const work = (() => {
  const saved = memory(`tinygrad_edu ${data.key}`);
  const listeners = [];
  let state = { typed: {}, cleared: {} };
  let isKept = true;

  function load() {
    if (isKept) state = { typed: {}, cleared: {}, ...saved.read() };
  }

  function show() {
    for (const field of fields) {
      const text = state.typed[field.id] ?? "";
      if (field.value !== text) field.value = text;
    }
    byId("undo").hidden = Object.keys(state.cleared).length === 0;
    byId("clear").disabled = Object.keys(state.typed).length === 0;
    byId("not-kept").hidden = isKept;
    listeners.forEach((listener) => listener());
  }

  function change(edit) {
    load();
    edit();
    saved.write(state);
    isKept = JSON.stringify(saved.read()) === JSON.stringify(state);
    show();
  }

  for (const field of fields) {
    field.addEventListener("input", () =>
      change(() => {
        if (field.value) state.typed[field.id] = field.value;
        else delete state.typed[field.id];
      }),
    );
  }
  byId("clear").addEventListener("click", () => {
    change(() => (state = { typed: {}, cleared: { ...state.cleared, ...state.typed } }));
    byId("undo").focus();
  });
  byId("undo").addEventListener("click", () => {
    // What has been typed since stays as it is.
    change(() => (state = { typed: { ...state.cleared, ...state.typed }, cleared: {} }));
    byId("clear").focus();
  });
  for (const event of ["storage", "pageshow"]) {
    addEventListener(event, () => {
      load();
      show();
    });
  }
  return { start: () => change(() => {}), onChange: (listener) => listeners.push(listener) };
})();
