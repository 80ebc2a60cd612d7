// This lists the patterns that the model gets wrong. Each one leads to its step.

const MISTAKES_LISTED = 20; // at once, however many there are

class MistakeList {
  /** `choose(row)` hears of a press on a pattern. */
  constructor(task, choose) {
    this.task = task;
    this.choose = choose;
    byId("mistakes-panel").hidden = !task.isComparable;
  }

  drawTitle({ wrong, rows }) {
    const sampled = rows.length < data.D.length ? " sampled" : "";
    const count = wrong.length.toLocaleString("en");
    byId("mistakes-title").textContent = this.task.kind === "numbers"
      ? "Largest misses"
      : `Wrong: ${count} of ${rows.length.toLocaleString("en")}${sampled}`;
    byId("next-mistake").disabled = wrong.length === 0;
  }

  /** Training plays, so the list would change faster than anyone could read it. */
  drawPlaying(answers) {
    this.drawTitle(answers);
    if (this.answers === null) return;
    this.answers = null;
    byId("mistakes").replaceChildren(element("p", { className: "hint" }, "Pause to see which."));
  }

  /** Lists the page of mistakes that has the chosen row, or else the first. */
  draw(answers, chosen) {
    const { wrong } = answers;
    const index = Math.max(wrong.indexOf(chosen), 0);
    const first = index - (index % MISTAKES_LISTED);
    if (answers !== this.answers || first !== this.first) {
      const hadFocus = byId("mistakes").contains(document.activeElement);
      this.answers = answers;
      this.first = first;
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
    const { task, first } = this;
    const { wrong, outputs } = this.answers;
    if (wrong.length === 0) return [element("p", { className: "hint" }, "Every pattern is right.")];
    const button = (row, className, ...content) => {
      const onclick = () => this.choose(row);
      return element("button", { type: "button", className, value: row, onclick }, ...content);
    };
    const buttons = wrong.slice(first, first + MISTAKES_LISTED).map((row) => {
      const verdict = task.verdict(outputs.get(row), row);
      return button(row, "mistake", element("b", {}, `#${row + 1}`), ` ${verdict}`);
    });
    const later = wrong.length - first - MISTAKES_LISTED;
    if (first > 0) buttons.unshift(button(wrong[first - 1], "more", `${first} before these`));
    if (later > 0) buttons.push(button(wrong[first + MISTAKES_LISTED], "more", `${later} more`));
    return buttons;
  }
}

/** Scrolls a list to one of its items, and leaves the rest of the page where it is. */
function scrollWithin(list, item) {
  const frame = list.getBoundingClientRect();
  const box = item.getBoundingClientRect();
  list.scrollTop += Math.min(box.top - frame.top, 0) + Math.max(box.bottom - frame.bottom, 0);
}
