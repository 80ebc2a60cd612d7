// The Share bar says whether the address holds the state, and saves or opens it as a file.

const shareBar = (() => {
  const FORMAT = "tinygrad_edu page state";
  const LARGEST_FILE = 100e6; // bytes

  function setOpen(isOpen) {
    byId("sharing").hidden = !isOpen;
    byId("share").setAttribute("aria-expanded", isOpen);
  }

  function saveFile() {
    const name = document.title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60);
    const state = stateLinks.whole(address.read());
    const text = JSON.stringify({ format: FORMAT, page: document.title, state }, null, 1);
    downloadJson(`${name}.state.json`, text);
  }

  /** Returns the state in a file that `saveFile` wrote. For any other, it throws the reason. */
  async function stateIn(file) {
    if (file.size > LARGEST_FILE) throw new Error("is too large to have been saved here");
    const saved = await file.text().then(JSON.parse).catch(() => null);
    if (saved?.format !== FORMAT || typeof saved.state !== "string") {
      throw new Error("is cut short, or did not come from “Save a file”");
    }
    const { state, fault } = stateLinks.read(saved.state);
    if (fault === "foreign") throw new Error("was saved from a page with other data");
    if (fault) throw new Error("is damaged");
    return state;
  }

  async function openFile(file) {
    let state;
    try {
      state = await stateIn(file);
    } catch (error) {
      notify(`“${file.name}” ${error.message}. Nothing has changed.`);
      return;
    }
    notify(`Opened “${file.name}”.`); // first, so that a warning from the page replaces it
    address.replace(state);
  }

  byId("share").addEventListener("click", () => setOpen(byId("sharing").hidden));
  byId("sharing-close").addEventListener("click", () => setOpen(false));
  byId("save-state").addEventListener("click", saveFile);
  byId("open-state").addEventListener("click", () => byId("state-file").click());
  byId("state-file").addEventListener("change", ({ target }) => {
    const [file] = target.files;
    if (file) openFile(file);
    target.value = ""; // so that the same file can be chosen again
  });

  return {
    setOpen,
    say(text) {
      byId("sharing-text").textContent = text;
    },
  };
})();
