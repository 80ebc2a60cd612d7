// This trains one model: it orders the patterns, gathers the batches, and moves the weights.

/** These are the reasons why training cannot go on. */
const FAULTS = {
  loss: "a pattern’s loss is not a finite number",
  gradient: "a gradient is NaN, from an infinite number or slope",
  weight: "a weight would stop being a finite number",
};

// The update rule takes w, g, m, v, the step and the rate. These are the positions of three.
const RULE_INPUTS = { weight: 0, gradient: 1, rate: 5 };

/** Returns a source of numbers from 0 to 1. It mixes a counter by the steps of MurmurHash3. */
function randomNumbers(seed) {
  const mixed = (x) => {
    x = Math.imul(x ^ (x >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return (x ^ (x >>> 16)) >>> 0;
  };
  let counter = mixed(seed);
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    return mixed(counter) / 2 ** 32;
  };
}

/** Fills `order` with an epoch's rows. The epoch's number seeds Fisher and Yates' shuffle. */
function fillOrder(order, epoch, isShuffled) {
  const random = isShuffled ? randomNumbers(epoch) : null;
  for (let i = 0; i < order.length; i++) {
    const j = isShuffled ? Math.floor(random() * (i + 1)) : i;
    order[i] = order[j];
    order[j] = i;
  }
  return order;
}

/**
 * `done` counts the patterns of this epoch that have been met. The last `inBatch` of those wait
 * for the end of their batch, when the weights move. `version` changes whenever the weights do.
 */
class Trainer {
  /** `settings` has the rate, the batch size and whether to shuffle, and may change at any time. */
  constructor(model, programs, update, settings) {
    this.model = model;
    this.programs = programs;
    this.update = update;
    this.settings = settings;
    this.version = 0;
    this.X = data.tables[model.table];
    this.order = this.X.map((_, row) => row);
    const frozen = new Set(model.frozen);
    this.moving = Int32Array.from(model.weights.keys()).filter((place) => !frozen.has(place));
    this.probe = programs.train.copy(); // for looking at gradients in the middle of a batch
    this.restart(model.weights);
  }

  /** How many patterns have been met, in all epochs. */
  get position() {
    return this.epoch * this.X.length + this.done;
  }

  get nextRow() {
    return this.order[this.done];
  }

  /** Returns all that decides what is shown and how training goes on, but for the settings. */
  snapshot() {
    const { epoch, done, inBatch, isShuffled, fault } = this;
    const copies = { weights: this.weights.slice(), losses: this.losses.copy() };
    return { epoch, done, inBatch, isShuffled, fault, ...copies };
  }

  restore({ weights, losses, ...progress }) {
    Object.assign(this, progress);
    this.weights = Float64Array.from(weights);
    this.nextWeights = this.weights.slice();
    this.losses = losses.copy();
    this.version++;
    this.orderPatterns();
    this.gatherAgain();
  }

  restart(weights) {
    const start = { epoch: 0, done: 0, inBatch: 0, fault: null };
    this.restore({ ...start, weights, losses: new LossRecord() });
    this.losses.startFrom(this.currentLoss());
  }

  restartAtRandom() {
    // Adding 0 turns a −0 into 0.
    const fresh = this.model.freshLimits.map((limit) => limit * (2 * Math.random() - 1) + 0);
    for (const place of this.model.frozen) fresh[place] = this.weights[place];
    this.restart(fresh);
  }

  setWeight(place, number) {
    const edited = this.snapshot();
    edited.weights[place] = number;
    edited.fault = null;
    this.restore(edited);
    this.losses.startFrom(this.currentLoss()); // an edit is no divergence
  }

  /** Finds the gradients of the patterns that wait in the batch, with today's weights. */
  gatherAgain() {
    const train = this.program("train");
    for (const row of this.order.slice(this.done - this.inBatch, this.done)) {
      train.run(this.X[row], data.D[row]);
    }
  }

  /** An epoch that has begun keeps its order, so that it meets each pattern once. */
  orderPatterns() {
    if (this.done === 0) this.isShuffled = this.settings.shuffle;
    fillOrder(this.order, this.epoch, this.isShuffled);
  }

  /** Trains on the next pattern. The weights move when a batch is complete. */
  step() {
    const { train } = this.programs;
    const row = this.order[this.done];
    const loss = train.run(this.X[row], data.D[row]);
    const isLast = this.inBatch + 1 >= this.settings.batch || this.done + 1 === this.X.length;
    if (!Number.isFinite(loss)) {
      this.fault = "loss";
      return;
    }
    if (isLast) {
      this.fault = this.findNewWeights(train, this.inBatch + 1);
      if (this.fault) return;
      [this.weights, this.nextWeights] = [this.nextWeights, this.weights];
      this.version++;
      train.load(this.weights);
    }
    this.inBatch = isLast ? 0 : this.inBatch + 1;
    this.losses.sum += loss;
    this.done++;
    if (this.done === this.X.length) this.endEpoch();
  }

  /** Trains until that position, a fault or the deadline. */
  trainUntil(position, deadline = Infinity) {
    const patternsPerLook = Math.ceil(5000 / this.model.connections); // at the clock, which is slow
    while (this.position < position && !this.fault) {
      const count = Math.min(patternsPerLook, position - this.position);
      for (let i = 0; i < count && !this.fault; i++) this.step();
      if (performance.now() > deadline) break;
    }
  }

  /**
   * Fills `nextWeights` from a program's sums of `count` gradients. Returns a fault, or null.
   * On-line learning spends half its time here, so it writes straight into the rule's memory.
   */
  findNewWeights(program, count) {
    const { weights, nextWeights, moving } = this;
    const { memory, addresses } = this.update;
    const [rule] = this.update.parts;
    const weightAt = addresses.inputs + RULE_INPUTS.weight;
    const gradientAt = addresses.inputs + RULE_INPUTS.gradient;
    const [newWeightAt] = addresses.results;
    const sums = program.memory;
    const { gradients, places } = program.addresses;
    memory[addresses.inputs + RULE_INPUTS.rate] = this.settings.lr;
    for (let at = 0; at < moving.length; at++) {
      const i = moving[at];
      memory[weightAt] = weights[i];
      memory[gradientAt] = sums[gradients + places[i]] / count;
      rule(memory);
      nextWeights[i] = memory[newWeightAt];
      if (!Number.isFinite(nextWeights[i])) {
        return Number.isNaN(memory[gradientAt]) ? "gradient" : "weight";
      }
    }
    return null;
  }

  endEpoch() {
    // The loss was found on the way: at the start with one batch, and about the middle with many.
    const lag = (1 - this.settings.batch / this.X.length) / 2;
    this.losses.endEpoch(this.X.length, lag);
    this.epoch++;
    this.done = 0;
    this.orderPatterns();
  }

  /** Returns the rows of the next step. The batch may have begun at another size, or be short. */
  nextBatch() {
    const begun = this.done - this.inBatch;
    return this.order.slice(begun, Math.max(begun + this.settings.batch, this.done + 1));
  }

  /** Works the next step out as `step` will take it, but moves nothing. The result is cached. */
  previewStep() {
    const rows = this.nextBatch();
    const key = [this.version, rows.length, this.settings.lr, this.isShuffled].join();
    if (this.preview?.key !== key) {
      const isFinite = Number.isFinite(this.meanLoss(rows));
      const fault = isFinite ? this.findNewWeights(this.probe, rows.length) : "loss";
      const gradients = this.weights.map((_, place) => this.probe.gradient(place) / rows.length);
      this.preview = { key, rows, fault, gradients, weights: this.nextWeights.slice() };
    }
    return this.preview;
  }

  /** Returns the position at which this row is next. */
  turnOf(row) {
    const start = this.epoch * this.X.length;
    const at = this.order.indexOf(row, this.done);
    if (at >= 0) return start + at;
    const nextOrder = fillOrder(this.order.slice(), this.epoch + 1, this.settings.shuffle);
    return start + this.X.length + nextOrder.indexOf(row);
  }

  /** Returns the mean loss over some rows, and leaves their gradients in `probe`. */
  meanLoss(rows = [...this.X.keys()]) {
    this.probe.load(this.weights);
    let sum = 0;
    for (const row of rows) sum += this.probe.run(this.X[row], data.D[row]);
    return sum / rows.length;
  }

  /** Returns the mean loss over all the rows. It is found once for each version of the weights. */
  currentLoss() {
    if (this.measured?.version !== this.version) {
      this.measured = { version: this.version, loss: this.meanLoss() };
    }
    return this.measured.loss;
  }

  /** Returns one weight's gradient for one pattern. */
  gradient(place, row) {
    this.meanLoss([row]);
    return this.probe.gradient(place);
  }

  /** Returns one of the model's programs, with today's weights. */
  program(name) {
    return this.programs[name].load(this.weights);
  }

  /** Returns the model's JSON, with today's weights where Python left their places. */
  file() {
    const weightsAt = (places) => {
      return Array.isArray(places) ? places.map(weightsAt) : this.weights[places];
    };
    return JSON.stringify(this.model.file, (_, part) => {
      return part?.["@places"] === undefined ? part : weightsAt(part["@places"]);
    });
  }
}
