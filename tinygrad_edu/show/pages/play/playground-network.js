// This draws the network: a column per layer, each unit's response, the links, and the size of δ.

const MOST_UNITS = 10; // of a layer. The rest can be chosen beside the formulas
const SMALLEST_DELTA = -8; // where a bar starts, as a power of 10

class NetworkView {
  /** `choose(slot, place)` hears of a click on a link, or, with no place, on a unit. */
  constructor(trainer, task, wiring, choose) {
    this.trainer = trainer;
    this.task = task;
    this.wiring = wiring;
    this.choose = choose;
    this.network = trainer.model.network;
    const width = clamp(0.24 * this.network.stacks.length, 1.2, 2.2); // a deep net gets more room
    document.querySelector("main").style.setProperty("--network", `${width}fr`);
  }

  /** Builds the picture around a link. In a tall layer, its ends replace the last units shown. */
  include({ to, from }) {
    const columns = this.network.stacks.map(({ slots }) => {
      const needed = slots.slice(MOST_UNITS).filter((slot) => slot === to || slot === from);
      return [...slots.slice(0, MOST_UNITS - needed.length), ...needed];
    });
    if (columns.join() === this.columns?.join()) return;
    this.columns = columns;
    this.buildStacks();
    this.buildLinks();
    this.arrange();
  }

  buildStacks() {
    this.buttons = new Map(this.columns.flat().map((slot) => [slot, this.unitButton(slot)]));
    const stacks = this.network.stacks.map(({ title, f, slots }, i) => {
      const heading = element("div", {}, element("b", {}, title), element("br"), f ?? "");
      const units = element("div", { className: "units" });
      units.append(...this.columns[i].map((slot) => this.buttons.get(slot)));
      if (slots.length > MOST_UNITS) units.append(`+ ${slots.length - MOST_UNITS} more`);
      const size = element("div", { className: "size" });
      return element("div", { className: "stack" }, heading, units, size);
    });
    byId("network").replaceChildren(byId("links"), ...stacks);
    const [caption, ...sizes] = stacks.map((stack) => stack.lastChild);
    caption.innerHTML = `mean |${data.signal}|`;
    this.sizes = sizes;
    this.drawnSurvey = null;
  }

  unitButton(slot) {
    const column = this.trainer.model.columns?.[slot];
    const innerHTML = column ? escaped(column) : this.network.names[slot];
    const name = element("span", { innerHTML });
    const onclick = () => this.choose(slot);
    return element("button", { className: "unit", value: slot, onclick }, element("canvas"), name);
  }

  /** Under the links lie wider, unseen ones, which are easier to hit. */
  buildLinks() {
    const { buttons } = this;
    this.links = this.wiring.links.filter(({ to, from }) => buttons.has(to) && buttons.has(from));
    const paths = (kind) => `<path class="${kind}"/>`.repeat(this.links.length);
    byId("links").innerHTML = paths("halo") + paths("link");
    this.halos = byId("links").querySelectorAll(".halo");
    this.paths = byId("links").querySelectorAll(".link");
    this.links.forEach(({ to, place }, i) => {
      this.halos[i].onclick = () => this.choose(to, place);
      this.paths[i].onclick = this.halos[i].onclick;
    });
  }

  /** Fits the picture to its panel. */
  arrange() {
    this.routeLinks(this.sizeUnits());
  }

  /** Makes the units' boxes as large as there is room for, and returns their side in pixels. */
  sizeUnits() {
    const view = byId("network");
    const most = Math.max(...this.network.stacks.map(({ slots }) => slots.length));
    const tallest = Math.min(most, MOST_UNITS + 0.5); // the half is for "+ 6 more"
    const em = parseFloat(themeValue("font-size"));
    view.style.setProperty("--unit", "0px");
    view.classList.add("wide");
    const { clientWidth, clientHeight } = view.lastChild.querySelector(".units");
    // A name goes beside its box or below it, whichever leaves the box more room.
    const beside = Math.min(clientWidth - 4.8 * em, clientHeight / tallest - 0.4 * em, 3 * em);
    const below = Math.min(0.55 * clientWidth, clientHeight / tallest - 1.6 * em, 3 * em);
    const side = Math.max(beside, below, 1.2 * em);
    view.classList.toggle("wide", beside >= below);
    view.style.setProperty("--unit", `${side}px`);
    return side;
  }

  routeLinks(side) {
    const frame = byId("network").getBoundingClientRect();
    const ends = new Map();
    for (const [slot, button] of this.buttons) {
      const { left, right, top } = button.getBoundingClientRect();
      const y = top + button.firstChild.offsetTop + side / 2 - frame.y;
      ends.set(slot, { left: left - frame.x, right: right - frame.x, y });
    }
    this.links.forEach(({ to, from }, i) => {
      const { right: x0, y: y0 } = ends.get(from);
      const { left: x1, y: y1 } = ends.get(to);
      const middle = (x0 + x1) / 2;
      const curve = `M${x0} ${y0}C${middle} ${y0} ${middle} ${y1} ${x1} ${y1}`;
      for (const path of [this.halos[i], this.paths[i]]) path.setAttribute("d", curve);
    });
  }

  drawLinks(chosen, reads) {
    const { weights } = this.trainer;
    this.links.forEach(({ place }, i) => {
      const path = this.paths[i];
      const weight = weights[place]; // a link into a sum or a pool has none
      const strength = Math.tanh(Math.abs(weight ?? 0) / 2.5);
      const isChosen = place === chosen.place;
      const isLit = Boolean(reads?.places.has(place));
      const opacity = reads ? 0.3 : 0.35 + 0.5 * strength;
      const colourOfSign = cssColour(weight > 0 ? ORANGE : BLUE);
      path.setAttribute("stroke", weight === undefined ? "gray" : colourOfSign);
      path.setAttribute("stroke-width", (isLit || isChosen ? 2 : 0.8) + 5 * strength);
      path.setAttribute("stroke-opacity", isLit ? 1 : opacity);
      path.classList.toggle("lit", isLit);
      path.classList.toggle("chosen", isChosen);
    });
  }

  /**
   * `survey` comes from `surveyUnits`, and `chosen` is a link. `reads` has the weights and the
   * units that the formulas read, or is null while training plays.
   */
  draw(work, survey, chosen, reads) {
    this.drawLinks(chosen, reads);
    for (const [slot, button] of this.buttons) {
      button.classList.toggle("chosen", slot === chosen.to);
      button.classList.toggle("lit", Boolean(reads?.slots.has(slot)));
    }
    if (survey === this.drawnSurvey) return;
    this.drawnSurvey = survey;
    this.drawResponses(work);
    this.drawDeltas(survey);
    this.writeLegend(survey);
  }

  /** Returns the inputs to try the units on: a grid over one or two inputs, or else patterns. */
  probes(work) {
    const { trainer } = this;
    const { targets } = this.task;
    if (trainer.X[0].length <= 2) return inputGrid(trainer, work, 24);
    const rows = evenSample(affordableRows(trainer, work), 400);
    rows.sort((a, b) => argmax(targets[a]) - argmax(targets[b]) || targets[a][0] - targets[b][0]);
    return { points: rows.map((row) => trainer.X[row]), side: Math.ceil(Math.sqrt(rows.length)) };
  }

  /** Paints each unit's box, with a pixel for its out at each probe. */
  drawResponses(work) {
    const { firstUnit } = this.network;
    const { points, side } = this.probes(work);
    const respond = this.trainer.program("respond");
    const outs = points.map((point) => respond.results(point));
    for (const [slot, { firstChild: canvas }] of this.buttons) {
      const response = slot < firstUnit
        ? points.map((point) => point[slot])
        : outs.map((out) => out[slot - firstUnit]);
      const scale = Math.max(1, ...response.map(Math.abs));
      const levels = response.map((out) => out / scale);
      const hasOneInput = points[0].length === 1;
      paintPixels(canvas, side, hasOneInput ? areaUnder(levels) : levels.map(signedPixel));
    }
  }

  /** Draws a bar for each stack's mean |δ|, on a log scale, and marks the dead units. */
  drawDeltas({ stacks }) {
    stacks.forEach(({ f, slots, size, dead }, i) => {
      for (const slot of slots) this.buttons.get(slot)?.classList.toggle("dead", dead.has(slot));
      const share = clamp(1 - Math.log10(size) / SMALLEST_DELTA, 0, 1) || 0;
      const state = f === "relu" ? "dead" : "flat";
      const note = dead.size > 0 ? `${dead.size} ${state}` : "";
      this.sizes[i].innerHTML = `<div class="bar"><div style="width: ${100 * share}%"></div></div>
        ${numberText(size, 2)}<div class="dead">${note}</div>`;
    });
  }

  writeLegend({ rows }) {
    const { X } = this.trainer;
    const views = { 1: "along the input", 2: "over the two inputs" };
    const view = views[X[0].length] ?? "on each pattern, sorted by target";
    const patterns = rows.length < X.length ? `${rows.length} sampled patterns` : "all patterns";
    const keys = legendKey(ORANGE, "above 0").outerHTML + legendKey(BLUE, "below 0").outerHTML;
    byId("legend").innerHTML = `${keys} A box is a unit’s output ${view}.
      Thick links are large weights. The open formulas read what is lit.
      Bars run from 10<sup>−8</sup> to 1, and a dead unit’s slope is 0, on ${patterns}.`;
  }
}

/** Returns pixels that fill the area between 0 and a curve, which runs from −1 to 1. */
function areaUnder(levels) {
  const heights = Array.from({ length: 24 }, (_, i) => 1 - (i + 0.5) / 12);
  const pixel = (level, y) => {
    const isUnderCurve = level / y >= 1;
    return signedPixel(isUnderCurve ? Math.sign(y) : 0);
  };
  return heights.flatMap((y) => levels.map((level) => pixel(level, y)));
}
