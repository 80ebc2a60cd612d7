// The Share bar: it says whether the address holds the state, and saves or opens it as a file.

{
  const FORMAT = "tinygrad_edu page state";
  const LARGEST_FILE = 100e6; // bytes
  const IN_ADDRESS = "The address holds what you see: copy it to share it. A file can hold it too.";
  const TOO_LARGE = "This is too large for an address, so a link will not show it. Share a file.";
  const NO_ADDRESS = "A page in a notebook has no address. A file can hold what you see.";

  const showBar = (isOpen) => {
    byId("sharing").hidden = !isOpen;
    byId("share").setAttribute("aria-expanded", isOpen);
  };

  const save = () => {
    const name = document.title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60);
    const state = stateLinks.whole(address.read());
    const text = JSON.stringify({ format: FORMAT, page: document.title, state }, null, 1);
    downloadJson(`${name}.state.json`, text);
  };

  /** The state in a file that `save` wrote. For any other file, it throws the reason. */
  const stateIn = async (file) => {
    let saved = null;
    if (file.size <= LARGEST_FILE) saved = await file.text().then(JSON.parse).catch(() => null);
    if (saved?.format !== FORMAT || typeof saved.state !== "string") {
      throw new Error("is cut short, or was not saved under Share");
    }
    const { state, fault } = stateLinks.read(saved.state);
    if (fault === "foreign") throw new Error("was saved from a page with other data");
    if (fault) throw new Error("is damaged");
    return state;
  };

  const open = async (file) => {
    let state;
    try {
      state = await stateIn(file);
    } catch (error) {
      notify(`“${file.name}” ${error.message}. Nothing has changed.`);
      return;
    }
    notify(`Opened “${file.name}”.`); // first, so that a warning from the page replaces it
    address.replace(state);
  };

  byId("sharing-text").textContent = address.exists ? IN_ADDRESS : NO_ADDRESS;
  address.onTooLarge((isTooLarge) => {
    byId("sharing-text").textContent = isTooLarge ? TOO_LARGE : IN_ADDRESS;
    showBar(isTooLarge);
  });
  byId("share").addEventListener("click", () => showBar(byId("sharing").hidden));
  byId("sharing-close").addEventListener("click", () => showBar(false));
  byId("save-state").addEventListener("click", save);
  byId("open-state").addEventListener("click", () => byId("state-file").click());
  byId("state-file").addEventListener("change", ({ target }) => {
    const [file] = target.files;
    if (file) open(file);
    target.value = ""; // so that the same file can be chosen again
  });
}
