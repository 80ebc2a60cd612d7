// The network: a column per layer, each unit's response, the weights as links, and the size of δ.

const MOST_UNITS = 10; // of a layer. The rest can be chosen beside the formulas
const SMALLEST_DELTA = -8; // where a bar starts, as a power of 10

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class NetworkView {
  /** `choose(slot, place)` hears of a click on a link, or, with no place, on a unit. */
  constructor(landscape, choose) {
    const { network, columns } = landscape.trainer.model;
    Object.assign(this, { landscape, network, buttons: new Map() });
    const stacks = network.stacks.map(({ title, f, slots }) => {
      const buttons = slots.slice(0, MOST_UNITS).map((slot) => {
        const name = element("span", columns?.[slot] ? { textContent: columns[slot] } : { innerHTML: network.names[slot] });
        const button = element("button", { className: "unit", title: columns?.[slot] ?? network.plainNames[slot] }, element("canvas"), name);
        button.onclick = () => choose(slot);
        this.buttons.set(slot, button);
        return button;
      });
      const more = slots.length > MOST_UNITS ? [`+ ${slots.length - MOST_UNITS} more`] : [];
      const heading = element("div", {}, element("b", {}, title), element("br"), f ?? "");
      const units = element("div", { className: "units" }, ...buttons, ...more);
      return element("div", { className: "stack" }, heading, units, element("div", { className: "size" }));
    });
    byId("network").replaceChildren(byId("links"), ...stacks);
    document.querySelector("main").style.setProperty("--network", `${Math.min(Math.max(0.25 * stacks.length, 1.35), 2.2)}fr`);
    this.sizes = stacks.map((stack) => stack.lastChild);
    this.sizes[0].innerHTML = `mean |${data.signal}|`;
    this.links = network.links.filter(({ to, from }) => this.buttons.has(to) && this.buttons.has(from));
    // Under the links lie wider, unseen ones, which are easier to hit.
    byId("links").innerHTML = ['<path class="halo"/>', '<path class="link"/>'].map((x) => x.repeat(this.links.length)).join("");
    [this.halos, this.paths] = [".halo", ".link"].map((kind) => byId("links").querySelectorAll(kind));
    this.links.forEach(({ to, place }, i) => (this.halos[i].onclick = this.paths[i].onclick = () => choose(to, place)));
    this.arrange();
  }

  arrange() {
    const tallest = Math.max(...this.network.stacks.map(({ slots }) => Math.min(slots.length, MOST_UNITS + 0.5)));
    const em = parseFloat(themed("font-size"));
    byId("network").style.setProperty("--unit", "0px");
    const { clientWidth, clientHeight } = byId("network").lastChild.querySelector(".units");
    // A name goes beside its box or below it, whichever leaves the box more room.
    const beside = Math.min(clientWidth - 4.8 * em, clientHeight / tallest - 0.4 * em, 3 * em);
    const below = Math.min(0.55 * clientWidth, clientHeight / tallest - 1.6 * em, 3 * em);
    const side = Math.max(beside, below, 1.2 * em);
    byId("network").classList.toggle("wide", beside >= below);
    byId("network").style.setProperty("--unit", `${side}px`);
    const frame = byId("network").getBoundingClientRect();
    const boxes = new Map([...this.buttons].map(([slot, button]) => [slot, button.getBoundingClientRect()]));
    const middle = (slot) => boxes.get(slot).y + this.buttons.get(slot).firstChild.offsetTop + side / 2;
    this.links.forEach(({ to, from }, i) => {
      const [x0, x1] = [boxes.get(from).right - frame.x, boxes.get(to).left - frame.x];
      const [y0, y1] = [from, to].map((slot) => middle(slot) - frame.y);
      const curve = `M${x0} ${y0}C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
      for (const path of [this.halos[i], this.paths[i]]) path.setAttribute("d", curve);
    });
  }

  draw(work, choice) {
    const { weights } = this.landscape.trainer;
    this.links.forEach(({ place }, i) => {
      const [path, weight] = [this.paths[i], weights[place]];
      const strength = Math.tanh(Math.abs(weight ?? 0) / 2.5);
      path.setAttribute("stroke", weight === undefined ? "gray" : css(weight > 0 ? ORANGE : BLUE));
      path.setAttribute("stroke-width", 0.8 + 5 * strength + 1.5 * (place === choice.place));
      path.setAttribute("stroke-opacity", 0.35 + 0.5 * strength);
      path.classList.toggle("chosen", place === choice.place);
    });
    for (const [slot, button] of this.buttons) button.classList.toggle("chosen", slot === choice.slot);
    this.drawResponses(work);
    this.drawDeltas(this.landscape.rows(work / 3));
  }

  /** Over the plane of two inputs, along one, or else pattern by pattern. */
  drawResponses(work) {
    const { landscape, network } = this;
    const byTarget = (a, b) => argmax(landscape.targets[a]) - argmax(landscape.targets[b]) || landscape.targets[a][0] - landscape.targets[b][0];
    const sample = () => landscape.rows(Math.min(work, 400 * landscape.trainer.model.connections)).sort(byTarget);
    const [points, side] = landscape.inputs <= 2 ? landscape.grid(work, 24) : [sample().map((row) => landscape.X[row])];
    const respond = landscape.trainer.program("respond");
    const outs = points.map((point) => respond.results(point));
    for (const [slot, { firstChild: canvas }] of this.buttons) {
      const response = points.map((point, i) => (slot < network.firstUnit ? point[slot] : outs[i][slot - network.firstUnit]));
      const scale = Math.max(1, ...response.map(Math.abs));
      const levels = response.map((out) => out / scale);
      // For one input, fill in the area between the curve and 0.
      const heights = landscape.inputs === 1 ? Array.from({ length: 24 }, (_, i) => 1 - (i + 0.5) / 12) : null;
      const pixels = heights?.flatMap((y) => levels.map((level) => signed(level / y >= 1 ? Math.sign(y) : 0)));
      paintPixels(canvas, side ?? Math.ceil(Math.sqrt(points.length)), pixels ?? levels.map(signed));
    }
  }

  drawDeltas(rows) {
    const { landscape, network } = this;
    const inspect = landscape.trainer.program("inspect");
    const count = network.units;
    const [sizes, isAlive] = [new Float64Array(count), new Uint8Array(count)];
    for (const row of rows) {
      inspect.run(landscape.X[row], data.D[row]);
      for (let unit = 0; unit < count; unit++) {
        sizes[unit] += Math.abs(inspect.result(count + unit)) / rows.length;
        isAlive[unit] ||= inspect.result(2 * count + unit) !== 0;
      }
    }
    network.stacks.forEach(({ f, slots }, i) => {
      if (i === 0) return;
      const size = slots.reduce((sum, slot) => sum + sizes[slot - network.firstUnit], 0) / slots.length;
      const dead = slots.filter((slot) => !isAlive[slot - network.firstUnit]);
      for (const slot of slots) this.buttons.get(slot)?.classList.toggle("dead", dead.includes(slot));
      const share = Math.min(Math.max(1 - Math.log10(size) / SMALLEST_DELTA, 0), 1) || 0;
      this.sizes[i].innerHTML = `<div class="bar"><div style="width: ${100 * share}%"></div></div>${shown(size, 2)}
        <div class="dead">${dead.length ? `${dead.length} ${f === "relu" ? "dead" : "flat"}` : ""}</div>`;
    });
    const view = ["along the input", "over the two inputs"][landscape.inputs - 1] ?? "pattern by pattern, sorted by target";
    const patterns = rows.length < landscape.X.length ? `${rows.length} sampled patterns` : "all the patterns";
    byId("legend").innerHTML = `${keyed(ORANGE, "above 0").outerHTML}${keyed(BLUE, "below 0").outerHTML}
      A box is a unit’s output ${view}; a thick link is a large weight.
      Bars run from 10<sup>−8</sup> to 1, on ${patterns}. A dead unit has a slope of 0 on all of those.`;
  }
}
