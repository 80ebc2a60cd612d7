// The loss curves, and what the model makes of its inputs.

const [ORANGE, BLUE] = [[230, 140, 0], [0, 114, 178]];
const CLASSES = [BLUE, ORANGE, [0, 158, 115], [204, 121, 167], [86, 180, 233], [213, 94, 0], [153, 153, 51],
  [136, 34, 85], [119, 102, 221], [128, 128, 128]];
const classColour = (index) => CLASSES[index % CLASSES.length];
const css = (colour) => `rgb(${colour})`;
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const argmax = (numbers) => numbers.reduce((best, x, i) => (x > numbers[best] ? i : best), 0);
/** A pixel for a number from −1 to 1: blue, through clear, to orange. */
const signed = (x) => [...(x > 0 ? ORANGE : BLUE), 255 * Math.min(1, Math.abs(x))];

function shown(x, digits = 4) {
  const near = rounded(x, digits);
  const isPlain = near === 0 || Math.abs(Math.log10(Math.abs(near)) - 1) <= digits + 1;
  return (isPlain ? String(near) : near.toExponential()).replace("Infinity", "∞").replaceAll("-", "−");
}

function extent(numbers, margin = 0) {
  const finite = numbers.filter(Number.isFinite);
  const [low, high] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b), finite[0] ?? 0));
  const room = high > low ? margin * (high - low) : Math.abs(low) || 1;
  return [low - room, high + room];
}

function paintPixels(canvas, width, pixels) {
  Object.assign(canvas, { width, height: Math.ceil(pixels.length / width) });
  const image = new ImageData(canvas.width, canvas.height);
  pixels.forEach((pixel, i) => image.data.set(pixel, 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Round numbers in a range, as their places and their texts, with the digits that tell them apart. */
function ticks([low, high], leastStep = 0) {
  const rough = Math.max((high - low) / 5, leastStep);
  const step = [1, 2, 5, 10].map((x) => x * 10 ** Math.floor(Math.log10(rough))).find((x) => x >= rough);
  const digits = Math.min(15, Math.max(3, Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1)) || 3;
  const places = Array.from({ length: 6 }, (_, i) => (Math.ceil(low / step) + i) * step);
  return places.filter((x) => x <= high).map((x) => [x, shown(x, digits)]);
}

/** For an axis of logarithms: powers of 10, or else 1, 2 and 5 times those, or else round numbers. */
function logTicks([low, high]) {
  const marked = (powers) => powers.filter((x) => x >= low && x <= high).map((x) => [x, shown(10 ** x, 3)]);
  const powers = ticks([low, high], 1).map(([power]) => power);
  const between = [Math.floor(low), ...powers].flatMap((power) => [1, 2, 5].map((x) => power + Math.log10(x)));
  if (high - low > 0.8) return marked(high - low > 2 ? powers : between);
  return ticks([10 ** low, 10 ** high]).map(([x, text]) => [Math.log10(x), text]);
}

/** An entry of a legend, which stays in one piece. */
function keyed(colour, text) {
  return element("span", { className: "key" }, element("i", { style: `background: ${css(colour)}` }), text);
}

/** Axes on a canvas. `at(x, y)` gives a point's place on the screen. */
class Plot {
  constructor(canvas, xs, ys, { xName, yName, xTicks = ticks(xs), yTicks = ticks(ys) }) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const em = 0.8 * parseFloat(themed("font-size"));
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    const box = new DOMRect(4.6 * em, 0.5 * em, width - 5.6 * em, height - 3.2 * em);
    Object.assign(this, { xs, ys, box, pen });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `${em}px system-ui, sans-serif`, fillStyle: themed("--faint"), strokeStyle: themed("--line") });
    pen.strokeRect(box.x, box.y, box.width, box.height);
    const write = (text, x, y, textAlign, room) => Object.assign(pen, { textAlign }).fillText(text, x, y, room);
    const isCrowded = xTicks.some(([, text]) => pen.measureText(text).width > box.width / xTicks.length - em / 2);
    xTicks.forEach(([x, text], i) => {
      const [across] = this.at(x, 0);
      pen.fillRect(across, box.bottom, 1, 3);
      if (!(isCrowded && i % 2)) write(text, Math.min(across, width - pen.measureText(text).width / 2), box.bottom + 1.2 * em, "center");
    });
    for (const [y, text] of yTicks) {
      const [, down] = this.at(0, y);
      pen.fillRect(box.x - 3, down, 3, 1);
      write(text, box.x - 5, down + 0.35 * em, "right", 3.1 * em);
    }
    write(xName, box.x + box.width / 2, height - 0.3 * em, "center", box.width);
    pen.save();
    pen.rotate(-Math.PI / 2);
    write(yName, -box.y - box.height / 2, 0.9 * em, "center", box.height);
    pen.restore();
    pen.rect(box.x, box.y, box.width, box.height);
    pen.clip();
  }

  at(x, y) {
    const { box, xs, ys } = this;
    const share = (value, [low, high]) => Math.min(Math.max((value - low) / (high - low), -9), 9);
    return [box.x + box.width * share(x, xs), box.bottom - box.height * share(y, ys)];
  }

  line(points, colour, lineWidth = 2) {
    Object.assign(this.pen, { strokeStyle: css(colour), lineWidth, lineJoin: "round", lineCap: "round" }).beginPath();
    for (const point of points) this.pen.lineTo(...this.at(...point));
    this.pen.stroke();
  }

  dot(point, colour, isChosen) {
    const rim = isChosen ? themed("--ink") : Math.min(...colour) > 150 ? "gray" : "white"; // or a pale one is lost
    Object.assign(this.pen, { fillStyle: css(colour), strokeStyle: rim, lineWidth: isChosen ? 2.5 : 1 }).beginPath();
    this.pen.arc(...this.at(...point), isChosen ? 7 : 3.5, 0, 2 * Math.PI);
    this.pen.fill();
    this.pen.stroke();
  }
}

function drawLosses(trainers, current) {
  const curves = trainers.map((trainer) => [[0, trainer.firstLoss], ...trainer.curve, trainer.latest]);
  const isLog = curves.flat().every(([, loss]) => !(loss < 0));
  const scaled = (loss) => (isLog ? Math.log10(Math.max(loss, 1e-30)) : loss);
  const epochs = Math.max(1, ...trainers.map((trainer) => trainer.epoch + (trainer.done > 0)));
  const range = extent(curves.flat().map(([, loss]) => scaled(loss)), 0.05);
  const plot = new Plot(byId("losses"), [0, epochs], range, {
    xName: "epoch", yName: isLog ? "log scale" : "", xTicks: ticks([0, epochs], 1), yTicks: (isLog ? logTicks : ticks)(range),
  });
  curves.forEach((curve, i) => {
    plot.line(curve.map(([epoch, loss]) => [epoch, scaled(loss)]), classColour(i), trainers[i] === current ? 3 : 1.2);
    plot.dot([curve.at(-1)[0], scaled(curve.at(-1)[1])], classColour(i));
  });
}

/** The data beside a model's outputs: where to probe them, and how to colour them. */
class Landscape {
  constructor(trainer) {
    const { X, model } = trainer;
    Object.assign(this, { trainer, X, inputs: X[0].length, outputs: trainer.programs.predict.addresses.results.length });
    this.ranges = this.inputs <= 2 ? X[0].map((_, i) => extent(X.map((x) => x[i]), 0.08)) : [];
    this.names = model.columns ?? (this.inputs === 1 ? ["input"] : ["input 1", "input 2"]);
    const isIndex = data.D[0].length === 1 && this.outputs > 1;
    this.targets = isIndex ? data.D.map(([d]) => Array.from({ length: this.outputs }, (_, k) => Number(k === d))) : data.D;
    this.span = extent(this.outputs > 1 && !data.hasClasses && this.inputs === 2 ? this.targets.map(([d]) => d) : this.targets.flat());
  }

  /** Evenly spaced rows: all of them, unless that would take more than so many multiplications. */
  rows(work) {
    const count = Math.min(this.X.length, Math.max(20, Math.floor(work / this.trainer.model.connections)));
    return Array.from({ length: count }, (_, i) => Math.floor((i * this.X.length) / count));
  }

  /** Points across the inputs' range, row by row from the top, and how many make a row. */
  grid(work, most) {
    const side = Math.max(10, Math.min(most, Math.floor(Math.sqrt(work / this.trainer.model.connections))));
    const [across, up] = this.ranges.map(([low, high]) => Array.from({ length: side }, (_, i) => low + ((i + 0.5) / side) * (high - low)));
    return [up ? up.reverse().flatMap((y) => across.map((x) => [x, y])) : across.map((x) => [x]), side];
  }

  /** From −1 at the lowest target to 1 at the highest. */
  level(output) {
    return (2 * output - this.span[0] - this.span[1]) / (this.span[1] - this.span[0]);
  }

  classOf(outputs) {
    return outputs.length > 1 ? argmax(outputs) : Number(this.level(outputs[0]) > 0);
  }

  pixel(outputs) {
    if (!data.hasClasses) return signed(this.level(outputs[0]));
    const [best, next = -best] = outputs.map((output) => this.level(output)).sort((a, b) => b - a);
    return [...classColour(this.classOf(outputs)), 45 + 90 * Math.min(1, Math.abs(best - next) / 2)];
  }

  /** What the colours of `draw` mean. */
  legend() {
    const each = (word, first) => Array.from({ length: this.outputs }, (_, k) => keyed(classColour(k), `${word} ${first + k}`));
    if (this.outputs > 1 && data.hasClasses) return each("class", 0);
    if (this.inputs === 1) return this.outputs > 1 ? each("output", 1) : [keyed(BLUE, "targets"), keyed(ORANGE, "the model")];
    return [BLUE, ORANGE].map((colour, i) => keyed(colour, `${data.hasClasses ? "class " : ""}${shown(this.span[i])}`));
  }

  accuracy(rows) {
    const predict = this.trainer.program("predict");
    return rows.filter((row) => this.classOf(predict.results(this.X[row])) === this.classOf(this.targets[row])).length / rows.length;
  }

  draw(work, chosen) {
    const predict = this.trainer.program("predict");
    const [points, side] = this.grid(this.inputs === 1 ? 100 * work : work, work > 1e6 ? 140 : 56);
    const outputs = points.map((point) => predict.results(point));
    const [xName, yName] = this.inputs === 1 ? [this.names[0], "output"] : this.names;
    const plot = new Plot(byId("fit"), this.ranges[0], this.ranges[1] ?? extent(this.span, 0.2), { xName, yName });
    if (this.inputs === 2) {
      const { x, y, width, height } = plot.box;
      plot.pen.drawImage(paintPixels(document.createElement("canvas"), side, outputs.map((o) => this.pixel(o))), x, y, width, height);
    }
    const every = Math.ceil(this.X.length / 1000);
    const dots = [...this.X.keys()].filter((row) => row % every === 0).concat(chosen).flatMap((row) => this.dots(row));
    for (const { row, point, colour } of dots) plot.dot(point, colour, row === chosen);
    for (let k = 0; k < this.outputs && this.inputs === 1; k++) {
      plot.line(points.map(([x], i) => [x, outputs[i][k]]), classColour(this.outputs > 1 ? k : 1), 3);
    }
    const distance = ({ point }, x, y) => Math.hypot(plot.at(...point)[0] - x, plot.at(...point)[1] - y);
    this.nearestRow = (x, y) => dots.reduce((a, b) => (distance(b, x, y) < distance(a, x, y) ? b : a)).row;
  }

  dots(row) {
    const [x, targets] = [this.X[row], this.targets[row]];
    if (this.inputs === 1) return targets.map((d, k) => ({ row, point: [x[0], d], colour: classColour(k) }));
    const [red, green, blue, alpha] = this.pixel(targets);
    const blend = [red, green, blue].map((part) => 235 + ((part - 235) * alpha) / 255);
    return [{ row, point: x, colour: data.hasClasses ? classColour(this.classOf(targets)) : blend }];
  }
}
