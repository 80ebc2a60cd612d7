// This says what the targets ask of a model, and how far its answers meet them.

/** Its `kind` is "classes" (one to a pattern), "labels" (a yes or no to an output) or "numbers". */
class Task {
  constructor(outputs) {
    this.outputs = outputs;
    // One whole number for several outputs is the index of a class, whatever the loss.
    const isClassIndex = (d) => d.length === 1 && isWhole(d[0], 0, outputs - 1);
    const isIndex = outputs > 1 && data.D.every(isClassIndex);
    this.kind = isIndex ? "classes" : data.task;
    const oneHot = ([d]) => Array.from({ length: outputs }, (_, k) => Number(k === d));
    this.targets = isIndex ? data.D.map(oneHot) : data.D;
    // A loss of the user's own may read targets that do not match the outputs one for one.
    this.isComparable = this.targets[0].length === outputs;
    this.span = extent(this.targets.flat()); // the lowest target and the highest
    this.classes = Math.max(outputs, 2);
    const means = this.targets[0].map((_, k) => meanOf(this.targets.map((d) => d[k])));
    this.missOfGuessing = meanOf(this.targets.map((_, row) => this.miss(means, row)));
  }

  /** Scales an output to run from −1 at the lowest target to 1 at the highest. */
  level(output) {
    const [low, high] = this.span;
    return (2 * output - low - high) / (high - low);
  }

  classOf(outputs) {
    return outputs.length > 1 ? argmax(outputs) : Number(this.level(outputs[0]) > 0);
  }

  /** A class goes by its column's name, its index, or else the number that stands for it. */
  className(index) {
    if (this.outputs === 1) return numberText(this.span[index]);
    return this.outputName(index, String(index));
  }

  outputName(index, otherwise = `output ${index + 1}`) {
    return data.targetNames?.length === this.outputs ? data.targetNames[index] : otherwise;
  }

  /** Returns the indices of the outputs that lie on the wrong side of the middle. */
  wrongLabels(outputs, row) {
    const isYes = (number) => this.level(number) > 0;
    return [...outputs.keys()].filter((k) => isYes(outputs[k]) !== isYes(this.targets[row][k]));
  }

  /** Returns the squared error if the targets are numbers, and else 1 if wrong and 0 if right. */
  miss(outputs, row) {
    const target = this.targets[row];
    if (this.kind === "numbers") {
      const miss = sumOf(target.map((d, k) => (outputs[k] - d) ** 2));
      return Number.isNaN(miss) ? Infinity : miss;
    }
    if (outputs.some(Number.isNaN)) return 1;
    if (this.kind === "labels") return Number(this.wrongLabels(outputs, row).length > 0);
    return Number(this.classOf(outputs) !== this.classOf(target));
  }

  /** Returns the index of the output that is furthest from its target. */
  worstOutput(outputs, row) {
    return argmax(this.targets[row].map((d, k) => Math.abs(outputs[k] - d)));
  }

  /** Says what the model makes of a pattern, beside what it should. */
  verdict(outputs, row) {
    const target = this.targets[row];
    if (outputs.some(Number.isNaN)) return "gives no number";
    if (this.kind === "classes") {
      const [right, given] = [target, outputs].map((each) => this.className(this.classOf(each)));
      if (this.miss(outputs, row)) return `is class ${right}, taken as ${given}`;
      return `is rightly taken as class ${right}`;
    }
    const told = (k) => {
      const both = `${numberText(outputs[k], 3)} for ${numberText(target[k], 3)}`;
      return this.outputs > 1 ? `${this.outputName(k)} gives ${both}` : `gives ${both}`;
    };
    if (this.kind === "numbers") return told(this.worstOutput(outputs, row));
    const wrong = this.wrongLabels(outputs, row);
    if (wrong.length === 0) return "is right in every output";
    const more = wrong.length > 3 ? [`${wrong.length - 3} more`] : [];
    return [...wrong.slice(0, 3).map(told), ...more].join("; ");
  }
}

/** Returns a sample of as many rows as so many multiplications pay for. */
function affordableRows({ X, model }, work) {
  return evenSample([...X.keys()], Math.max(20, Math.floor(work / model.connections)));
}

/** This has a model's answers to some rows. `wrong` lists those that miss, the worst first. */
class Answers {
  constructor(trainer, task, rows) {
    const predict = trainer.program("predict");
    this.rows = rows;
    this.outputs = new Map(rows.map((row) => [row, predict.results(trainer.X[row])]));
    const missOf = (row) => (task.isComparable ? task.miss(this.outputs.get(row), row) : 0);
    this.misses = new Map(rows.map((row) => [row, missOf(row)]));
    this.wrong = rows.filter((row) => this.misses.get(row) > 0);
    this.wrong.sort((a, b) => this.misses.get(b) - this.misses.get(a) || a - b);
    this.meanMiss = meanOf([...this.misses.values()]);
    // This is 0 for a perfect model, and 1 for one that always gives the mean of the targets.
    this.unexplained = this.meanMiss / task.missOfGuessing || 0;
  }
}
