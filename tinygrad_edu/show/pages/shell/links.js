// This writes a state, which is an object of strings, as the text after a link's #, and reads it.
//
// A link starts with `check=<page>-<checksum>-<length>`, so that whatever is cut from its end,
// the check remains. A link with no check, such as #step=12, was written by hand and is trusted.

const stateLinks = (() => {
  const LONGEST = 8000; // characters: mail and chat programs cut longer links
  const ONE_SETTING = 10; // characters: a longer value may be packed numbers, which nobody edits
  const FEW_SETTINGS = 60; // characters: in so short a state, the reader can see what has changed
  const IN_A_FILE = "in-a-file";
  const PAGE = document.documentElement.dataset.fingerprint;

  /** Returns the 32-bit FNV-1a hash. */
  function checksum(text) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return (hash >>> 0).toString(36);
  }

  const textOf = (state) => String(new URLSearchParams(state));
  const checkOf = (text) => `${PAGE}-${checksum(text)}-${text.length}`;

  return {
    /** Returns all of a state as text, however long. */
    whole(state) {
      const text = textOf(state);
      if (!text) return "";
      return `check=${checkOf(text)}&${text}`;
    },

    /** Returns what an address holds of `whole`: all of it, or else only its check. */
    shortened(whole) {
      if (whole.length <= LONGEST) return whole;
      return `${whole.slice(0, whole.indexOf("&"))}&state=${IN_A_FILE}`;
    },

    /**
     * Returns `{state, fault}`. A fault is "edited", "damaged", "foreign" or "lacking", and only an
     * edited link still gives a state.
     */
    read(link) {
      const { check, ...state } = Object.fromEntries(new URLSearchParams(link));
      if (link && "check".startsWith(link)) return { fault: "damaged" };
      if (check === undefined) return { state };
      const parts = check.match(/^(?<page>\w+)-\w+-(?<length>\d+)$/);
      if (!parts) return { fault: "damaged" };
      const { page, length } = parts.groups;
      if (page !== PAGE) return { fault: "foreign" };
      if (check === checkOf(textOf(state))) return { state };
      if (state.state === IN_A_FILE) return { fault: "lacking" };
      if (Number(length) <= FEW_SETTINGS) return { state, fault: "edited" };
      return { fault: "damaged" };
    },

    /** Returns the state in `link` if the reader has only edited settings, and else null. */
    readEdit(oldLink, link) {
      const { check: oldCheck, ...before } = Object.fromEntries(new URLSearchParams(oldLink));
      const { check, ...after } = Object.fromEntries(new URLSearchParams(link));
      const isCutShort = oldLink.startsWith(link);
      if (!check || check !== oldCheck || isCutShort || before.state === IN_A_FILE) return null;
      const isIntact = (key) => before[key].length <= ONE_SETTING || before[key] === after[key];
      return Object.keys(before).every(isIntact) ? after : null;
    },
  };
})();
