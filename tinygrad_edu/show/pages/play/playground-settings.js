// This reads each setting from its text, whether that was typed or came in the address.

/** Returns a reader of numbers that pass a test. On any other text, it throws what is needed. */
function numberReader(name, needed, isGood, toNumber = readNumber) {
  return (text) => {
    const number = toNumber(text);
    if (isGood(number)) return number;
    const subject = text ? `“${text}” will not do for ${name}` : `Nothing was given for ${name}`;
    throw new Error(`${subject}: give ${needed}.`);
  };
}

const isWhole = (x, low, high = Infinity) => Number.isInteger(x) && x >= low && x <= high;

/** A count may have marks between its thousands, as in 1,000. */
const readCount = (text) => readNumber(text.replace(/[,. ](?=\d{3}(\D|$))/g, ""));

/** Returns a reader of 1 as true, and 0 as false. */
function switchReader(name) {
  const read = numberReader(name, "0 or 1", (x) => x === 0 || x === 1);
  return (text) => read(text) === 1;
}

const PATTERNS = data.D.length;
const SPEEDS = [...byId("speed").options].map(({ value }) => Number(value));

const READERS = {
  model: numberReader("the model", "one of the models", (x) => x in data.models),
  lr: numberReader("the rate", "a number, 0 or more", (x) => x >= 0 && x < Infinity),
  batch(text) {
    const needed = "a whole number from 1";
    const read = numberReader("the batch", needed, (x) => isWhole(x, 1), readCount);
    return Math.min(read(text), PATTERNS);
  },
  shuffle: switchReader("shuffle"),
  large: switchReader("large"),
  speed: numberReader("the speed", "one of the speeds", (x) => SPEEDS.includes(x), Number),
  until(text) {
    if (text === "") return null;
    const needed = "a whole number from 1, or nothing";
    return numberReader("the last epoch", needed, (x) => isWhole(x, 1), readCount)(text);
  },
  pattern: numberReader(
    "the pattern",
    `a whole number from 1 to ${PATTERNS}`,
    (x) => isWhole(x, 1, PATTERNS),
    readCount,
  ),
  unit: numberReader("the unit", "a whole number", (x) => isWhole(x, 0)),
  weight: numberReader("the weight", "a whole number", (x) => isWhole(x, 0)),
};

const readWeight = numberReader("the weight", "a number", Number.isFinite);

/** Without a `pattern`, the page shows the next one. Without a `unit`, it shows the first. */
const DEFAULTS = {
  model: 0,
  lr: data.lr,
  batch: data.batch,
  shuffle: false,
  large: false,
  speed: 1000,
  until: null,
  pattern: null,
  unit: null,
  weight: null,
};

/** Returns the settings for the address, with null for each that is still its default. */
function writtenSettings(settings) {
  const written = (name) => (settings[name] === DEFAULTS[name] ? null : Number(settings[name]));
  return Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, written(name)]));
}

/** Returns the settings in an address. A bad one gets a notice, and keeps its default. */
function settingsIn(state) {
  const settings = { ...DEFAULTS };
  for (const [name, read] of Object.entries(READERS)) {
    try {
      if (name in state) settings[name] = read(state[name]);
    } catch {
      notify(`The address has ${name}=${state[name]}, which will not do and is ignored.`);
    }
  }
  return settings;
}
