// This fills the panel of formulas, and folds its sections until the rest is in view.

const FOLDED_FIRST = ["conventions", "error", "after", "forward", "back"];
const LARGE_SCALES = [1, 0.9, 0.8]; // of the large font, which are tried before folding

class StepView {
  /** `unfolded` maps a section's id to true or false, once the reader has opened or closed it. */
  constructor(trainer, wiring, unfolded) {
    this.trainer = trainer;
    this.wiring = wiring;
    this.unfolded = unfolded;
    const { inputs, units } = trainer.model.formulas;
    this.slotOfKey = new Map(inputs.map((key, slot) => [key, slot]));
    for (const [slot, { forward, back }] of Object.entries(units)) {
      for (const [, key] of [...forward, ...back]) this.slotOfKey.set(key, Number(slot));
    }
  }

  drawPlaying() {
    byId("derivation").innerHTML = hint("Pause to see the numbers.");
    byId("outcome").replaceChildren();
    byId("detour").hidden = true;
  }

  draw(row, place) {
    const focused = document.activeElement.closest("#derivation details")?.id;
    this.write(row, place);
    this.fit();
    if (focused) byId(focused)?.querySelector("summary").focus({ preventScroll: true });
  }

  write(row, place) {
    const { trainer, wiring } = this;
    const results = trainer.program("inspect").results(trainer.X[row], data.D[row]);
    byId("derivation").innerHTML = derivationOf(trainer, wiring, results, place);
    byId("outcome").innerHTML = outcomeOf(trainer, results, row, place);
    const next = trainer.previewStep();
    byId("detour").hidden = Boolean(trainer.fault ?? next.fault) || next.rows.includes(row);
  }

  /** Shrinks the formulas if it may, and then folds those that the reader has left alone. */
  fit() {
    const { unfolded } = this;
    const sections = FOLDED_FIRST.map(byId).filter(Boolean);
    for (const each of sections) each.open = unfolded.get(each.id) ?? each.id !== "conventions";
    const overflows = () => isTooTall(byId("derivation"));
    const scales = byId("large").checked ? LARGE_SCALES : [1];
    if (shrinkToFit(byId("chain"), scales, overflows)) return;
    // Fold them all, and then open each one that fits, the most needed first.
    const free = sections.filter(({ id, open }) => open && !unfolded.has(id));
    for (const each of free) each.open = false;
    for (const each of free.toReversed()) {
      each.open = true;
      if (overflows()) each.open = false;
    }
  }

  /** Returns the places of the weights and the slots of the units that the open formulas name. */
  reads() {
    const lines = byId("chain").querySelectorAll(":is(details[open], #outcome) [data-keys]");
    const keys = [...lines].flatMap((line) => line.dataset.keys.split(" ").map(Number));
    return {
      places: new Set(keys.filter((key) => key < this.trainer.weights.length)),
      slots: new Set(keys.map((key) => this.slotOfKey.get(key))),
    };
  }
}
