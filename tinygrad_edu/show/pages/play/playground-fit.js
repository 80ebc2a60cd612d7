// This draws the data beside the model's answers. Each dot is a pattern, which a click chooses.
//
// Each kind of picture has a `title` and a `legend`. Its `backdrop` draws the axes and what lies
// behind the dots, and its `dots` gives the point and the colour of each dot of one pattern.

const MOST_DOTS = 1000; // of all the patterns, and as many again of the wrong ones

/**
 * Returns a grid of `points` over one or two inputs, row by row from the top, with `side` in a row.
 * It is as fine as so many multiplications of `work` pay for.
 */
function inputGrid({ X, model }, work, most) {
  const side = clamp(Math.floor(Math.sqrt(work / model.connections)), 10, most);
  const [across, up] = inputRanges(X).map(([low, high]) => {
    return Array.from({ length: side }, (_, i) => low + ((i + 0.5) / side) * (high - low));
  });
  if (!up) return { points: across.map((x) => [x]), side };
  return { points: up.reverse().flatMap((y) => across.map((x) => [x, y])), side };
}

const inputRanges = (X) => X[0].map((_, i) => extent(X.map((x) => x[i]), 0.08));

/** Returns an offset from −0.4 to 0.4, which keeps dots apart. An irrational `step` spreads it. */
const jitter = (row, step) => 0.8 * (((row + 1) * step) % 1) - 0.4;

function keysFor(count, name) {
  if (count > CLASSES.length) return [];
  return Array.from({ length: count }, (_, k) => legendKey(classColour(k), name(k)));
}

function classKeys(task) {
  const prefix = data.targetNames && task.outputs > 1 ? "" : "class ";
  return keysFor(task.classes, (k) => prefix + task.className(k));
}

/** With one input, the model is a curve through the targets. */
function curvePicture(trainer, task) {
  const { X, model } = trainer;
  const isSingle = task.outputs === 1;
  const name = (k) => (task.kind === "classes" ? `class ${task.className(k)}` : task.outputName(k));
  return {
    title: "Fitted curve",
    legend: isSingle
      ? [legendKey(BLUE, "targets"), legendKey(ORANGE, "model")]
      : keysFor(task.outputs, name),
    backdrop(work) {
      const names = { xName: model.columns?.[0] ?? "input", yName: "output" };
      const plot = new Plot(byId("fit"), inputRanges(X)[0], extent(task.span, 0.2), names);
      const predict = trainer.program("predict");
      const { points } = inputGrid(trainer, 100 * work, 140);
      const outputs = points.map((point) => predict.results(point));
      for (let k = 0; k < task.outputs; k++) {
        const colour = isSingle ? ORANGE : classColour(k);
        plot.line(points.map(([x], i) => [x, outputs[i][k]]), colour, 3);
      }
      return plot;
    },
    dots: (row) => task.targets[row].map((d, k) => [[X[row][0], d], classColour(k)]),
  };
}

/** With two inputs, the model's answer colours the plane behind the patterns. */
function planePicture(trainer, task) {
  const { X, model } = trainer;
  const hasClasses = task.kind === "classes";
  const [low, high] = extent(task.targets.map(([d]) => d));
  const shade = ([output]) => signedPixel((2 * output - low - high) / (high - low));
  const classPixel = (outputs) => {
    // The colour is stronger where the best class leads by more. One output is its own rival.
    const [best, next = -best] = outputs.map((output) => task.level(output)).sort((a, b) => b - a);
    const lead = Math.min(1, Math.abs(best - next) / 2);
    return [...classColour(task.classOf(outputs)), 45 + 90 * lead];
  };
  const outputTitle = task.outputs > 1 ? "First output" : "Output";
  return {
    title: hasClasses ? "Decision boundary" : outputTitle,
    legend: hasClasses
      ? classKeys(task)
      : [legendKey(BLUE, numberText(low)), legendKey(ORANGE, numberText(high))],
    backdrop(work) {
      const [xName, yName] = model.columns ?? ["input 1", "input 2"];
      const plot = new Plot(byId("fit"), ...inputRanges(X), { xName, yName });
      const predict = trainer.program("predict");
      const { points, side } = inputGrid(trainer, work, work > 1e6 ? 140 : 56);
      const pixel = hasClasses ? classPixel : shade;
      const pixels = points.map((point) => pixel(predict.results(point)));
      const { x, y, width, height } = plot.box;
      plot.pen.drawImage(paintPixels(element("canvas"), side, pixels), x, y, width, height);
      return plot;
    },
    dots(row) {
      if (hasClasses) return [[X[row], classColour(task.classOf(task.targets[row]))]];
      // A dot cannot be transparent, so its colour is mixed with light grey instead.
      const [red, green, blue, alpha] = shade(task.targets[row]);
      return [[X[row], [red, green, blue].map((part) => 235 + ((part - 235) * alpha) / 255)]];
    },
  };
}

/** In a confusion matrix, each cell has its count, and if there is room its patterns' dots. */
function confusionPicture(task) {
  const count = task.classes;
  const isCrowded = count > 5;
  const cellOf = (row, outputs) => [task.classOf(outputs), task.classOf(task.targets[row])];
  const drawCell = (plot, [given, right], patterns) => {
    const { pen, box, em } = plot;
    const [x, y] = plot.at(given - 0.5, right - 0.5);
    const width = box.width / count;
    const height = box.height / count;
    const share = (patterns * count) / data.D.length;
    const opacity = Math.min(0.15 + share, 0.45);
    pen.fillStyle = given === right ? cssColour([...BLUE, 0.2]) : cssColour([...ORANGE, opacity]);
    pen.fillRect(x, y, width, height);
    if (height < 0.75 * em) return;
    pen.fillStyle = plot.ink;
    const room = isCrowded ? width - 2 : 0.35 * width;
    plot.write(String(patterns), x + room / 2 + 1, y + height / 2 + 0.35 * em, "center", room);
  };
  return {
    title: "Classes, and as what",
    legend: [],
    hidesDots: isCrowded,
    backdrop(_, { rows, outputs }) {
      const marks = Array.from({ length: count }, (_, k) => [k, task.className(k)]);
      const axes = { xName: "taken as", yName: "true class", xTicks: marks, yTicks: marks };
      const plot = new Plot(byId("fit"), [-0.5, count - 0.5], [count - 0.5, -0.5], axes);
      const cellOfRow = (row) => cellOf(row, outputs.get(row));
      for (const members of Map.groupBy(rows, (row) => cellOfRow(row).join()).values()) {
        drawCell(plot, cellOfRow(members[0]), members.length);
      }
      return plot;
    },
    dots(row, outputs) {
      const [given, right] = cellOf(row, outputs);
      const point = [given + 0.15 + 0.7 * jitter(row, 0.7549), right + jitter(row, 0.5698)];
      return [[point, classColour(right)]];
    },
  };
}

/** Each output has a column of dots. A dot is wrong if it lies on the other colour's side. */
function labelsPicture(task) {
  const [no, yes] = task.span.map((target) => numberText(target));
  const middle = meanOf(task.span);
  const range = extent(task.span, 0.15);
  return {
    title: "Outputs, by their targets",
    legend: [legendKey(BLUE, `target ${no}`), legendKey(ORANGE, `target ${yes}`)],
    backdrop() {
      const across = [-0.5, task.outputs - 0.5];
      const xTicks = task.targets[0].map((_, k) => [k, task.outputName(k, String(k + 1))]);
      const axes = { xName: "output", yName: "answer", xTicks };
      const plot = new Plot(byId("fit"), across, range, axes);
      plot.line(across.map((x) => [x, middle]), CLASSES.at(-1), 1);
      return plot;
    },
    dots: (row, outputs) => task.targets[row].map((d, k) => {
      const point = [k + jitter(row, 0.618), withinPicture(outputs[k], task)];
      return [point, d > middle ? ORANGE : BLUE];
    }),
  };
}

/** This plots outputs against targets. A perfect model has all its dots on the diagonal. */
function diagonalPicture(task) {
  const range = extent(task.span, 0.15);
  return {
    title: "Outputs against targets",
    legend: task.outputs > 1 ? keysFor(task.outputs, (k) => task.outputName(k)) : [],
    backdrop() {
      const plot = new Plot(byId("fit"), range, range, { xName: "target", yName: "output" });
      plot.line(range.map((x) => [x, x]), CLASSES.at(-1), 1);
      return plot;
    },
    dots: (row, outputs) => task.targets[row].map((d, k) => {
      return [[d, withinPicture(outputs[k], task)], classColour(k)];
    }),
  };
}

/** An output that lies far outside the picture is shown at its edge. */
const withinPicture = (output, task) => clamp(output, ...extent(task.span, 0.12));

function pictureFor(trainer, task) {
  const inputs = trainer.X[0].length;
  if (inputs === 1) return curvePicture(trainer, task);
  if (inputs === 2) return planePicture(trainer, task);
  if (task.kind === "classes") return confusionPicture(task);
  return task.kind === "labels" ? labelsPicture(task) : diagonalPicture(task);
}

class FitView {
  constructor(trainer, task) {
    this.trainer = trainer;
    this.task = task;
    this.picture = pictureFor(trainer, task);
    this.dots = []; // each has its row, and its place on the canvas
    byId("fit-title").textContent = this.picture.title;
    byId("colours").replaceChildren(...this.picture.legend);
    if (task.kind !== "numbers" && !this.picture.hidesDots) byId("colours").append("□ wrong");
  }

  /** `chosen` is a row, or null while training plays. */
  draw(work, answers, chosen) {
    const { picture, task } = this;
    const plot = picture.backdrop(work, answers);
    this.dots = [];
    for (const row of this.rowsToDraw(answers, chosen)) {
      const outputs = answers.outputs.get(row);
      const dots = picture.dots(row, outputs);
      const hasDotPerLabel = task.kind === "labels" && dots.length > 1 && outputs;
      const wrongLabels = hasDotPerLabel ? task.wrongLabels(outputs, row) : null;
      dots.forEach(([point, colour], k) => {
        const isWrong = wrongLabels ? wrongLabels.includes(k) : this.isWrong(answers, row);
        const isChosen = row === chosen;
        if (isChosen || !picture.hidesDots) plot.dot(point, colour, { isChosen, isWrong });
        this.dots.push({ row, place: plot.at(...point) });
      });
    }
  }

  /** With numbers as targets every pattern misses a little, so none is marked as wrong. */
  isWrong(answers, row) {
    return this.task.kind !== "numbers" && answers.misses.get(row) > 0;
  }

  /** Returns a sample of the rows, then the wrong ones, and last the chosen one, to lie on top. */
  rowsToDraw(answers, chosen) {
    const { X } = this.trainer;
    const dotsPerRow = this.picture.dots(0, answers.outputs.get(0)).length;
    const most = Math.ceil(MOST_DOTS / dotsPerRow);
    // A dot in the plane of the inputs needs no answer, so it is there whichever rows were judged.
    const candidates = X[0].length <= 2 ? [...X.keys()] : answers.rows;
    const rows = evenSample(candidates, most).filter((row) => !this.isWrong(answers, row));
    if (this.task.kind === "numbers") rows.push(...answers.wrong.slice(0, MISTAKES_LISTED));
    else rows.push(...evenSample(answers.wrong, most));
    if (chosen !== null) rows.push(chosen);
    return rows;
  }

  /** Returns the row of the dot that is nearest to a place on the canvas. */
  nearestRow(x, y) {
    const distance = ({ place }) => Math.hypot(place[0] - x, place[1] - y) || 0;
    const visible = this.dots.filter(({ place }) => !place.some(Number.isNaN));
    return visible[argmax(visible.map((dot) => -distance(dot)))]?.row ?? 0;
  }
}
