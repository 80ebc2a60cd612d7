// This keeps the losses that training has met, in a form that fits an address, and draws them.

const MOST_SPANS = 96; // of a curve. When they run out, each two become one
const RECENT_EPOCHS = 20;

const floatBytes = new DataView(new ArrayBuffer(8));

/** Returns the first four bytes of a float64, which hold its sign, its exponent and six digits. */
function highBytes(x) {
  floatBytes.setFloat64(0, x);
  return floatBytes.getUint32(0);
}

function fromBytes(high, low = 0) {
  floatBytes.setUint32(0, high);
  floatBytes.setUint32(4, low);
  return floatBytes.getFloat64(0);
}

/** Cuts a loss to six digits, so that two can share a float64 in the address. */
const shortened = (loss) => fromBytes(highBytes(Math.min(loss, Number.MAX_VALUE)));

/** Returns the lowest and the highest of a span and one more loss, in the order that they came. */
function widened(span, loss) {
  const low = Math.min(...span);
  const high = Math.max(...span);
  if (loss < low) return [high, loss];
  if (loss > high) return [low, loss];
  return span;
}

/** This records one model's losses, in a size that does not grow with the epochs. */
class LossRecord {
  constructor() {
    this.epochs = 0;
    this.sum = 0; // of the patterns' losses in this epoch so far

    // The curve.
    this.first = 0; // the loss before any training
    this.spans = []; // each keeps the two extremes of some epochs, so that no spike is lost
    this.stride = 1; // the number of epochs in a span
    this.lag = 0; // how far into its epoch a loss is drawn

    // These count from the last edit of a weight, and are for judging the run.
    this.start = 0;
    this.best = 0;
    this.peak = 0;
    this.recent = [];
  }

  copy() {
    return Object.assign(new LossRecord(), this, {
      spans: [...this.spans],
      recent: [...this.recent],
    });
  }

  /** Begins to judge the run anew, from this loss. */
  startFrom(loss) {
    const start = Number.isFinite(loss) ? loss : Number.MAX_VALUE;
    if (this.epochs === 0) this.first = Number.isFinite(loss) ? loss : 0;
    this.start = start;
    this.best = start;
    this.peak = start;
    this.recent = [];
  }

  /** Takes the mean of `sum` over so many patterns. It was found `lag` epochs into the epoch. */
  endEpoch(patterns, lag) {
    const loss = shortened(this.sum / patterns);
    this.sum = 0;
    this.lag = lag;
    this.best = Math.min(this.best, loss);
    this.peak = Math.max(this.peak, loss);
    this.recent.push(loss);
    if (this.recent.length > RECENT_EPOCHS) this.recent.shift();
    if (this.epochs === MOST_SPANS * this.stride) this.halve();
    if (this.epochs % this.stride === 0) this.spans.push([loss, loss]);
    else this.spans.push(widened(this.spans.pop(), loss));
    this.epochs++;
  }

  /** Joins the spans in pairs. */
  halve() {
    const { spans } = this;
    const joined = (_, i) => spans[2 * i + 1].reduce(widened, spans[2 * i]);
    this.spans = Array.from({ length: spans.length / 2 }, joined);
    this.stride *= 2;
  }

  /** Returns the curve, as pairs of an epoch and a loss. */
  points() {
    const points = this.spans.flatMap(([early, late], i) => {
      const last = Math.min((i + 1) * this.stride, this.epochs) - 1;
      return [[i * this.stride + this.lag, early], [last + this.lag, late]];
    });
    return this.first ? [[0, this.first], ...points] : points;
  }

  /** Returns the record as a flat list, for the address. */
  toNumbers() {
    const { lag, sum, first, start, best, peak, recent, spans } = this;
    const paired = ([a, b]) => fromBytes(highBytes(a), highBytes(b));
    return [lag, sum, first, start, best, peak, recent.length, ...recent, ...spans.map(paired)];
  }

  /** Undoes `toNumbers`. Returns null if the numbers do not fit so many epochs. */
  static fromNumbers([lag, sum, first, start, best, peak, count, ...rest], epochs) {
    const unpaired = (pair) => {
      floatBytes.setFloat64(0, pair);
      return [floatBytes.getUint32(0), floatBytes.getUint32(4)].map((bytes) => fromBytes(bytes));
    };
    const record = Object.assign(new LossRecord(), { epochs, lag, sum, first, start, best, peak });
    record.recent = rest.slice(0, count);
    record.spans = rest.slice(count).map(unpaired);
    while (epochs > MOST_SPANS * record.stride) record.stride *= 2;
    const isWhole = record.recent.length === count;
    return isWhole && record.spans.length === Math.ceil(epochs / record.stride) ? record : null;
  }
}

/** Draws every model's curve. One that is not playing ends at the loss of today's weights. */
function drawLosses(trainers, current, isPlaying) {
  const curves = trainers.map((trainer) => {
    const points = trainer.losses.points();
    if (!isPlaying || trainer !== current) {
      points.push([trainer.position / trainer.X.length, trainer.currentLoss()]);
    }
    return points.filter(([, loss]) => Number.isFinite(loss));
  });
  const isLog = curves.flat().every(([, loss]) => loss >= 0);
  const scaled = ([epoch, loss]) => [epoch, isLog ? Math.log10(Math.max(loss, 1e-30)) : loss];
  const epochs = Math.max(1, ...trainers.map(({ position, X }) => Math.ceil(position / X.length)));
  const range = extent(curves.flat().map(scaled).map(([, height]) => height), 0.05);
  const plot = new Plot(byId("losses"), [0, epochs], range, {
    xName: "epoch",
    yName: isLog ? "log scale" : "",
    xTicks: ticks([0, epochs], 1),
    yTicks: isLog ? logTicks(range) : ticks(range),
  });
  curves.forEach((curve, i) => {
    plot.line(curve.map(scaled), classColour(i), trainers[i] === current ? 3 : 1.2);
    if (curve.length) plot.dot(scaled(curve.at(-1)), classColour(i));
  });
}
