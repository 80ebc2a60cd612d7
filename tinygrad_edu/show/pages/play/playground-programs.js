// Runs the code that Python wrote from the compiler's graph. That holds every derivative, the loss
// and the update rule: none is written in these scripts.

class Program {
  constructor(addresses, parts) {
    Object.assign(this, { addresses, parts, memory: new Float64Array(addresses.size) });
    for (const [slot, number] of addresses.start) this.memory[slot] = number;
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

  /** The first result for one pattern, or NaN if an op had no finite answer. */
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

  results(x, d) {
    this.run(x, d);
    return this.addresses.results.map((slot) => this.memory[slot]);
  }

  /** Summed over the patterns since `load`. */
  gradient(weight) {
    return this.memory[this.addresses.gradients + this.addresses.places[weight]];
  }
}

/** A matrix times a vector. Two results at a time share their reads, and are summed at once. */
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

/** Adds an outer product to a matrix, also two rows at a time. */
function addOuter(m, start, pitch, rows, columns) {
  for (let i = 0; i < rows.length; i += 2) {
    const at = start + i * pitch;
    const first = m[rows[i]];
    if (i + 1 === rows.length) {
      for (let j = 0; j < columns.length; j++) m[at + j] += first * m[columns[j]];
      return;
    }
    const second = m[rows[i + 1]];
    for (let j = 0; j < columns.length; j++) {
      const column = m[columns[j]];
      m[at + j] += first * column;
      m[at + pitch + j] += second * column;
    }
  }
}
