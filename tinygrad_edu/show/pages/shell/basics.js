// The few names that every script uses. All the scripts of a page share their globals.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/** Whether this is a field to type in, and not a tick box, a slider or a button. */
function isTextField(control) {
  return control.matches("input:not([type]), [type=text], [type=number], textarea");
}

/** Hands the reader a JSON file. */
function downloadJson(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * What this browser keeps under a key, and no link shares. "localStorage" is for all tabs and
 * "sessionStorage" for this one. In a notebook's frame, even to name either is an error.
 */
function memory(key, storage = "localStorage") {
  return {
    read() {
      try {
        return JSON.parse(window[storage].getItem(key)) ?? {};
      } catch {
        return {};
      }
    },
    /** Gives whether it was kept. */
    write(value) {
      try {
        window[storage].setItem(key, JSON.stringify(value));
        return true;
      } catch {
        return false;
      }
    },
  };
}
