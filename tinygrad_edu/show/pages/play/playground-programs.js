// This runs the code that javascript.py wrote from the compiler's graph. That holds every
// derivative, the loss and the update rule: none is written in these scripts.

/** A program's `parts` are functions that work on its `memory`, which `addresses` describes. */
class Program {
  constructor(addresses, parts) {
    this.addresses = addresses;
    this.parts = parts;
    this.memory = new Float64Array(addresses.size);
    for (const [address, number] of addresses.start) this.memory[address] = number;
    this.memory[addresses.seed] = 1;
  }

  copy() {
    return new Program(this.addresses, this.parts);
  }

  /** Takes these weights, and starts each gradient from 0. */
  load(weights) {
    const { memory, addresses: { places, gradients, seed } } = this;
    for (let i = 0; i < places.length; i++) memory[places[i]] = weights[i];
    memory.fill(0, gradients, seed);
    return this;
  }

  /** Runs one pattern. Returns the first result, or NaN if an op had no finite answer. */
  run(x, d = []) {
    const { memory, parts, addresses: { inputs, check } } = this;
    for (let i = 0; i < x.length; i++) memory[inputs + i] = x[i];
    for (let i = 0; i < d.length; i++) memory[inputs + x.length + i] = d[i];
    memory[check] = 0;
    for (let i = 0; i < parts.length; i++) parts[i](memory);
    return this.result(0) + memory[check];
  }

  result(index) {
    return this.memory[this.addresses.results[index]];
  }

  /** Runs one pattern, and returns all the results. */
  results(x, d) {
    this.run(x, d);
    return this.addresses.results.map((address) => this.memory[address]);
  }

  /** Returns a weight's gradient, summed over the patterns since `load`. */
  gradient(weight) {
    return this.memory[this.addresses.gradients + this.addresses.places[weight]];
  }
}

/**
 * Multiplies the matrix at `start` by the numbers at the addresses `inputs`, and writes `count`
 * results from the address `to` on. It sums two results at a time, as they can share their reads.
 */
function product(m, start, perInput, perResult, inputs, to, count) {
  for (let j = 0; j < count; j += 2) {
    const next = j + 1 < count ? 1 : 0; // an odd last result is its own partner
    const apart = next * perResult;
    let first = 0;
    let second = 0;
    for (let i = 0, at = start + j * perResult; i < inputs.length; i++, at += perInput) {
      const input = m[inputs[i]];
      first += m[at] * input;
      second += m[at + apart] * input;
    }
    m[to + j] = first;
    m[to + j + next] = second;
  }
}

/** Adds m[rows[i]] · m[columns[j]] to each item of a matrix, also two rows at a time. */
function addOuter(m, start, stride, rows, columns) {
  for (let i = 0; i < rows.length; i += 2) {
    const at = start + i * stride;
    const first = m[rows[i]];
    if (i + 1 === rows.length) {
      for (let j = 0; j < columns.length; j++) m[at + j] += first * m[columns[j]];
      return;
    }
    const second = m[rows[i + 1]];
    for (let j = 0; j < columns.length; j++) {
      const column = m[columns[j]];
      m[at + j] += first * column;
      m[at + stride + j] += second * column;
    }
  }
}
