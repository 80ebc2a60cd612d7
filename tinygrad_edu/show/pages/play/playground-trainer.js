// One model's training: the order of the patterns, the batches, and the history of the loss.

const MOST_POINTS = 2000; // of a loss curve. A longer one keeps every second point

class Trainer {
  /** `settings` has the rate, the batch size and whether to shuffle, and may change at any time. */
  constructor(model, programs, update, settings) {
    Object.assign(this, { model, programs, update, settings, X: data.tables[model.table] });
    const frozen = new Set(model.frozen);
    this.moving = Int32Array.from(model.weights.keys()).filter((place) => !frozen.has(place));
    this.probe = programs.train.copy(); // for looking at gradients in the middle of a batch
    this.restart(model.weights);
  }

  restart(weights) {
    Object.assign(this, { epoch: 0, done: 0, inBatch: 0, lossSum: 0, curve: [], stride: 1 });
    Object.assign(this, { weights: Float64Array.from(weights), order: this.X.map((_, row) => row) });
    Object.assign(this, { spare: this.weights.slice(), peakLoss: 0, fault: null });
    this.programs.train.load(this.weights);
    this.arrange();
    this.firstLoss = this.startingLoss = this.measure();
  }

  restartAtRandom() {
    const fresh = this.model.reaches.map((reach) => reach * (2 * Math.random() - 1) + 0);
    for (const place of this.model.frozen) fresh[place] = this.weights[place];
    this.restart(fresh);
  }

  /** What the batch has gathered so far was found with the old weight, so it is gathered again. */
  setWeight(index, number) {
    this.weights[index] = this.spare[index] = number;
    this.fault = null;
    this.startingLoss = Math.max(this.startingLoss, this.meanLoss() || 0); // an edit is no divergence
    const train = this.programs.train.load(this.weights);
    for (const row of this.order.slice(this.done - this.inBatch, this.done)) train.run(this.X[row], data.D[row]);
  }

  /** Trains on the next pattern, and gives its row. The weights move when a batch is complete. */
  step() {
    const row = this.order[this.done];
    const loss = this.programs.train.run(this.X[row], data.D[row]);
    const isLast = this.inBatch + 1 >= this.settings.batch || this.done + 1 === this.X.length;
    if (!Number.isFinite(loss)) this.fault = `the loss on pattern ${row + 1} is not a finite number`;
    else if (isLast && !this.move(this.inBatch + 1)) this.fault = this.whyStuck();
    if (this.fault) return row;
    this.inBatch = isLast ? 0 : this.inBatch + 1;
    this.lossSum += loss;
    if (++this.done === this.X.length) this.endEpoch();
    return row;
  }

  /** Trains until that epoch, a fault or the deadline. */
  trainUntil(epoch, deadline = Infinity) {
    const between = Math.ceil(5000 / this.weights.length); // looks at the clock
    for (let count = 1; this.epoch < epoch && !this.fault; count++) {
      this.step();
      if (count % between === 0 && performance.now() > deadline) break;
    }
  }

  newWeight(weight, gradient) {
    return this.update.run([weight, gradient, 0, 0, 0, this.settings.lr]); // w, g, m, v, step, rate
  }

  /** `newWeight` for each weight. On-line learning spends half its time here, so this is unpacked. */
  move(count) {
    const { weights, spare, moving, programs: { train } } = this;
    const { memory, parts: [rule], addresses: { inputs, results: [result] } } = this.update;
    const { memory: sums, addresses: { gradients, places } } = train;
    memory[inputs + 5] = this.settings.lr;
    for (let at = 0; at < moving.length; at++) {
      const i = moving[at];
      memory[inputs] = weights[i];
      memory[inputs + 1] = sums[gradients + places[i]] / count;
      rule(memory);
      spare[i] = memory[result];
      if (!Number.isFinite(spare[i])) return false;
    }
    [this.weights, this.spare] = [spare, weights];
    train.load(spare);
    return true;
  }

  whyStuck() {
    return this.moving.some((place) => Number.isNaN(this.programs.train.gradient(place)))
      ? "a gradient is NaN, from an infinite number or slope"
      : "a weight would stop being a finite number";
  }

  /** The order of an epoch is drawn before it begins, so that the formulas can foretell its steps. */
  arrange() {
    const { order } = this;
    for (let i = 0; i < order.length; i++) {
      const j = this.settings.shuffle ? Math.floor(Math.random() * (i + 1)) : i;
      order[i] = order[j];
      order[j] = i;
    }
  }

  endEpoch() {
    // The loss was found on the way: at the epoch's start with one batch, and about its middle with many.
    this.latest = [this.epoch + (1 - this.settings.batch / this.X.length) / 2, this.lossSum / this.X.length];
    this.peakLoss = Math.max(this.peakLoss, this.latest[1]);
    if (this.epoch++ % this.stride === 0) this.curve.push(this.latest);
    if (this.curve.length === MOST_POINTS) {
      this.curve = this.curve.filter((_, i) => i % 2 === 0);
      this.stride *= 2;
    }
    this.done = this.lossSum = 0;
    this.arrange();
  }

  /** The rows that share a step with this one. The batch under way may have begun at another size. */
  batchOf(row) {
    const { order, done, inBatch, settings: { batch } } = this;
    const [at, begun] = [order.indexOf(row), done - inBatch];
    const due = Math.max(begun + batch, done + 1);
    if (at >= begun && at < due) return order.slice(begun, due);
    const first = at - ((at < begun ? at : at - due) % batch);
    return order.slice(first, first + batch);
  }

  /** The mean loss over some rows, with today's weights. It leaves their gradients in `probe`. */
  meanLoss(rows = this.order) {
    this.probe.load(this.weights);
    let sum = 0;
    for (const row of rows) sum += this.probe.run(this.X[row], data.D[row]);
    return sum / rows.length;
  }

  /** Ends the curve at the loss of today's weights. */
  measure() {
    this.latest = [this.epoch + this.done / this.X.length, this.meanLoss()];
    return this.latest[1];
  }

  meanGradient(index, rows) {
    this.meanLoss(rows);
    return this.probe.gradient(index) / rows.length;
  }

  /** One of the model's programs, with today's weights. */
  program(name) {
    return this.programs[name].load(this.weights);
  }

  file() {
    const filled = (places) => (Array.isArray(places) ? places.map(filled) : this.weights[places]);
    return JSON.stringify(this.model.file, (_, part) => (part?.["@places"] === undefined ? part : filled(part["@places"])));
  }
}
