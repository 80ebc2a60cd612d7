// This is a list of symbols to choose from. A <select> would not do, as it holds only plain text.

class Picker {
  /** The button `id` shows the choice and opens the list. `choose(value)` hears of a new one. */
  constructor(id, choose) {
    this.button = byId(id);
    this.list = byId(`${id}-list`);
    const { list } = this;
    list.onchange = ({ target }) => choose(Number(target.value));
    list.onclick = ({ detail, target }) => {
      const isByPointer = detail > 0; // an arrow key counts as a click too
      if (isByPointer && target.matches("input")) list.hidePopover();
    };
    list.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      list.hidePopover();
    };
    list.ontoggle = ({ newState }) => {
      if (newState === "open") list.querySelector(":checked").focus();
    };
  }

  /** `symbol(value)` gives HTML. The list is made anew only when `values` is another array. */
  show(values, symbol, chosen) {
    const { button, list } = this;
    if (values !== this.values) {
      this.values = values;
      list.innerHTML = values.map((value) => {
        const radio = `<input type="radio" name="${button.id}" value="${value}">`;
        return `<label>${radio}<span>${symbol(value)}</span></label>`;
      }).join("");
    }
    list.querySelector(`[value="${chosen}"]`).checked = true;
    button.innerHTML = symbol(chosen);
  }
}
