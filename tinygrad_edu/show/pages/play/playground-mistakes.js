// The patterns that the model gets wrong, as a list in which each one leads to its step.

const LISTED = 20; // at once, however many there are

class MistakeList {
  /** `choose(row)` hears of a press on a pattern. */
  constructor(task, choose) {
    Object.assign(this, { task, choose });
    byId("mistakes-panel").hidden = !task.isComparable;
  }

  drawTitle({ wrong, rows }) {
    const of = rows.length < data.D.length ? " sampled" : "";
    const count = wrong.length.toLocaleString("en");
    byId("mistakes-title").textContent = this.task.kind === "numbers"
      ? "Largest misses"
      : `Wrong: ${count} of ${rows.length.toLocaleString("en")}${of}`;
    byId("next-mistake").disabled = wrong.length === 0;
  }

  /** Training plays, so the list would change faster than anyone could read it. */
  drawPlaying(answers) {
    this.drawTitle(answers);
    if (this.answers === null) return;
    this.answers = null;
    byId("mistakes").replaceChildren(element("p", { className: "hint" }, "Pause to see which."));
  }

  /** It lists the page of mistakes that has the chosen row, or else the first. */
  draw(answers, chosen) {
    const { wrong } = answers;
    const first = Math.floor(Math.max(wrong.indexOf(chosen), 0) / LISTED) * LISTED;
    if (answers !== this.answers || first !== this.first) {
      const hadFocus = byId("mistakes").contains(document.activeElement);
      Object.assign(this, { answers, first });
      this.drawTitle(answers);
      byId("mistakes").replaceChildren(...this.buttons());
      byId("mistakes").scrollTop = 0;
      if (hadFocus) byId("mistakes").querySelector(`[value="${chosen}"]`)?.focus();
    }
    for (const button of byId("mistakes").querySelectorAll(".mistake")) {
      const isChosen = Number(button.value) === chosen;
      button.setAttribute("aria-current", isChosen);
      if (isChosen) scrollWithin(byId("mistakes"), button);
    }
  }

  buttons() {
    const { task, first, answers: { wrong, outputs } } = this;
    const button = (row, className, ...content) => {
      const onclick = () => this.choose(row);
      return element("button", { type: "button", className, value: row, onclick }, ...content);
    };
    const buttons = wrong.slice(first, first + LISTED).map((row) => {
      const verdict = task.verdict(outputs.get(row), row);
      return button(row, "mistake", element("b", {}, `#${row + 1}`), ` ${verdict}`);
    });
    if (wrong.length === 0) return [element("p", { className: "hint" }, "Every pattern is right.")];
    const later = wrong.length - first - LISTED;
    if (first > 0) buttons.unshift(button(wrong[first - 1], "more", `${first} before these`));
    if (later > 0) buttons.push(button(wrong[first + LISTED], "more", `${later} more`));
    return buttons;
  }
}

/** Scrolls a list to one of its items, and leaves the rest of the page where it is. */
function scrollWithin(list, item) {
  const frame = list.getBoundingClientRect();
  const box = item.getBoundingClientRect();
  list.scrollTop += Math.min(box.top - frame.top, 0) + Math.max(box.bottom - frame.bottom, 0);
}
