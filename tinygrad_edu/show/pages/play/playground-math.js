// These are the functions of Math that training uses, with the same result in every browser.
//
// Browsers differ in the last bit of exp, log and the like, and training can magnify a bit until a
// shared link tells another story. They all agree on + − × ÷ and √, so these use nothing else.
// Each one brings its argument near 0, and then sums a Taylor series.

const PortableMath = (() => {
  // Constants in parts. A first part has so few bits that its whole multiples are exact.
  const LN2 = [0.693359375, -2.1219444005469057e-4];
  const HALF_PI = [1.570796251296997, 7.549789415861596e-8, 5.390302858158119e-15];

  const powersOfTwo = new Float64Array(1201); // from 2⁻⁶⁰⁰ to 2⁶⁰⁰
  powersOfTwo[600] = 1;
  for (let k = 1; k <= 600; k++) {
    powersOfTwo[600 + k] = 2 * powersOfTwo[599 + k];
    powersOfTwo[600 - k] = powersOfTwo[601 - k] / 2;
  }

  /** Returns x·2ᵏ, in two steps, as 2ᵏ itself may be more than a float holds. */
  const scaled = (x, k) => x * powersOfTwo[600 + (k >> 1)] * powersOfTwo[600 + k - (k >> 1)];

  /** Returns eʳ − 1 for |r| ≤ ln(2)/2. The terms go in pairs, for a processor to do at once. */
  function smallExpm1(r) {
    const r2 = r * r;
    const r4 = r2 * r2;
    const low = 1 / 2 + r * (1 / 6) + r2 * (1 / 24 + r * (1 / 120));
    const middle = 1 / 720 + r * (1 / 5040) + r2 * (1 / 40320 + r * (1 / 362880));
    const high = 1 / 3628800 + r * (1 / 39916800) + r2 * (1 / 479001600 + r * (1 / 6227020800));
    return r + r2 * (low + r4 * (middle + r4 * high));
  }

  /** With x = k·ln(2) + r, eˣ = 2ᵏ·eʳ. */
  function exp(x) {
    if (!(Math.abs(x) < 750)) return Math.exp(x); // 0, ∞ or NaN
    const k = Math.floor(x * Math.LOG2E + 0.5) | 0;
    return scaled(1 + smallExpm1(x - k * LN2[0] - k * LN2[1]), k);
  }

  function expm1(x) {
    if (!(Math.abs(x) < 50)) return exp(x) - 1;
    const k = Math.floor(x * Math.LOG2E + 0.5) | 0;
    const power = powersOfTwo[600 + k];
    return power * smallExpm1(x - k * LN2[0] - k * LN2[1]) + (power - 1);
  }

  function tanh(x) {
    if (Math.abs(x) > 20) return Math.sign(x);
    const t = expm1(2 * x);
    return t / (t + 2);
  }

  const bits = new DataView(new ArrayBuffer(8));

  /** With x = 2ᵏ·(1 + f) and s = f/(2 + f), log(1 + f) = 2·(s + s³/3 + s⁵/5 + …). */
  function log(x) {
    if (!(x > 0 && x < Infinity)) return Math.log(x); // ±∞ or NaN
    const shift = x < 1e-300 ? 100 : 0; // the tiniest floats have no exponent of their own
    bits.setFloat64(0, x * powersOfTwo[600 + shift] * Math.SQRT1_2);
    const k = (bits.getUint16(0) >> 4) - 1022 - shift;
    const f = scaled(x, -k) - 1;
    const s = f / (2 + f);
    const s2 = s * s;
    const s4 = s2 * s2;
    const odd = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15 + s4 * (2 / 19))));
    const even = 2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17 + s4 * (2 / 21))));
    return k * LN2[0] + (f - s * (f - s2 * odd - s4 * even) + k * LN2[1]);
  }

  /** The quotient makes up for what was rounded away in 1 + x. */
  function log1p(x) {
    const sum = 1 + x;
    if (sum === 1 || sum === Infinity) return x;
    return log(sum) * (x / (sum - 1));
  }

  function pow(x, y) {
    if (y === 2) return x * x;
    if (x === 0 || !Number.isFinite(x) || !Number.isFinite(y)) return Math.pow(x, y);
    if (y === 0.5) return Math.sqrt(x);
    if (!Number.isInteger(y)) return exp(y * log(x));
    if (Math.abs(y) > 16) return (y % 2 === 0 ? 1 : Math.sign(x)) * exp(y * log(Math.abs(x)));
    let product = 1;
    for (let i = 0; i < Math.abs(y); i++) product *= x;
    return y < 0 ? 1 / product : product;
  }

  /** Returns sin(x + turns·π/2). Past 10⁸ these digits of π are too few, so Math's serves. */
  function sine(x, turns) {
    if (!(Math.abs(x) < 1e8)) return turns === 0 ? Math.sin(x) : Math.cos(x);
    const k = Math.round(x / (Math.PI / 2));
    const r = x - k * HALF_PI[0] - k * HALF_PI[1] - k * HALF_PI[2];
    const quarter = (k + turns) & 3;
    const isCosine = quarter % 2 === 1;
    let sum = 1;
    for (let n = isCosine ? 18 : 19; n > 1; n -= 2) sum = 1 - (sum * r * r) / (n * (n - 1));
    if (!isCosine) sum *= r;
    return quarter < 2 ? sum : -sum;
  }

  function atan(x) {
    if (Math.abs(x) > 1) return Math.sign(x) * (Math.PI / 2) - atan(1 / x);
    if (Math.abs(x) > 0.5) return 2 * atan(x / (1 + Math.sqrt(1 + x * x)));
    let sum = 0;
    for (let n = 55; n > 0; n -= 2) sum = 1 / n - x * x * sum;
    return x * sum;
  }

  function cosh(x) {
    const root = exp(Math.abs(x) / 2); // eˣ overflows a little sooner than cosh(x)
    return (root / 2) * root + 0.5 / root / root;
  }

  return {
    exp, expm1, log, log1p, pow, tanh, cosh, atan,
    sqrt: Math.sqrt,
    sinh: (x) => tanh(x) * cosh(x),
    log2: (x) => log(x) / Math.LN2,
    log10: (x) => log(x) / Math.LN10,
    sin: (x) => sine(x, 0),
    cos: (x) => sine(x, 1),
    tan: (x) => sine(x, 0) / sine(x, 1),
  };
})();
