// Every script may use these few names. All the scripts of a page share their globals.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const clamp = (x, least, most) => Math.max(least, Math.min(x, most));

/** Returns a new HTML element, as in `element("p", { className: "hint" }, "Some text")`. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// These say whether an element's content is cut off. Sizes are rounded, so one pixel is forgiven.
const isTooTall = (box) => box.scrollHeight > box.clientHeight + 1;
const isTooWide = (box) => box.scrollWidth > box.clientWidth + 1;

/**
 * Tries each of the `scales` on a panel, as its CSS variable --scale, until `isCut()` is false.
 * Returns whether that happened. It goes by what the browser measures, so it holds with any font.
 */
function shrinkToFit(panel, scales, isCut) {
  for (const scale of scales) {
    panel.style.setProperty("--scale", scale);
    if (!isCut()) return true;
  }
  return false;
}

/** Says whether this is a field to type in, and not a tick box, a slider or a button. */
function isTextField(control) {
  return control.matches("input:not([type]), [type=text], [type=number], textarea");
}

/** Hands the reader a JSON file. */
function downloadJson(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Returns an object that reads and writes what this browser keeps under a key. No link shares that.
 * "localStorage" is for all tabs, and "sessionStorage" for this one. In a notebook's frame, even to
 * name either is an error.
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
    /** Returns whether it was kept. */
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
