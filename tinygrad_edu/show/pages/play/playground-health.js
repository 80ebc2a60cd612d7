// This tells from the losses, the answers and the units' slopes whether training has gone wrong.
//
// Flat units and a jumpy loss are normal in a model that fits, so most signs count only in one
// that does not. A plateau is no sign: there the loss is steady, and the slopes are not flat.

const FLAT_SLOPE = 0.01;
const FLAT_DELTA = 0.001; // of an output
// A model fits or fails by its misses, as a share of those of always giving the mean target.
const FITS = 0.2;
const FAILS = 0.5;

const LOWER_THE_RATE = "Lower the rate, or scale the data to about ±1, and press Reset.";

/**
 * Runs these rows through the network, and returns them with these findings for each stack:
 *
 *   size      the mean of |δ|
 *   dead      the units whose slope is 0 on every row
 *   flat      the share of all slopes that are about 0
 *   blocked   the share of the wrong patterns on which every unit is flat
 */
function surveyUnits(trainer, task, answers, rows) {
  const { firstUnit, units: unitCount, stacks } = trainer.model.network;
  const inspect = trainer.program("inspect");
  // The program gives each unit's out, then each one's δ, and then each one's slope.
  const deltaOf = (slot) => inspect.result(unitCount + slot - firstUnit);
  const slopeOf = (slot) => inspect.result(2 * unitCount + slot - firstUnit);
  const [, ...stacksOfUnits] = stacks; // the first is the input
  const found = stacksOfUnits.map((stack) => {
    return { ...stack, size: 0, flat: 0, blocked: 0, dead: new Set(stack.slots) };
  });
  // With numbers every pattern misses a little, so only a miss of the mean size or more counts.
  const isWrong = (row) => answers.meanMiss > 0 && answers.misses.get(row) >= answers.meanMiss;
  const wrongCount = rows.filter(isWrong).length;
  // On a pattern of the wrong class some output should have a large δ, whatever its activation.
  const hasClassOutputs = task.kind !== "numbers" && found.at(-1).slots.length === task.outputs;
  for (const row of rows) {
    inspect.run(trainer.X[row], data.D[row]);
    for (const stack of found) {
      const { slots } = stack;
      const goesByDelta = hasClassOutputs && stack === found.at(-1);
      let flat = 0;
      for (const slot of slots) {
        const delta = Math.abs(deltaOf(slot));
        const slope = Math.abs(slopeOf(slot));
        stack.size += delta / (rows.length * slots.length);
        if (slope !== 0) stack.dead.delete(slot);
        if (slope < FLAT_SLOPE || (goesByDelta && delta < FLAT_DELTA)) flat++;
      }
      stack.flat += flat / (rows.length * slots.length);
      if (flat === slots.length && isWrong(row)) stack.blocked += 1 / wrongCount;
    }
  }
  return { rows, stacks: found };
}

/** Returns what has gone wrong and what to do, or "". Without a network there are no `units`. */
function warningFor(trainer, answers, units, loss) {
  const hasMoved = trainer.position > trainer.inBatch;
  if (trainer.fault) return faultWarning(trainer, hasMoved);
  if (!hasMoved) return "";
  const ofLoss = lossSign(trainer.losses, answers.unexplained, loss);
  const ofUnits = units ? unitSign(units.stacks, answers.unexplained, trainer.losses) : "";
  if (!ofLoss && !ofUnits) return "";
  const signs = [ofLoss, ofUnits].filter(Boolean).join(", and ");
  const advice = ofLoss ? LOWER_THE_RATE : "Try a lower rate, fresh weights, or data of about ±1.";
  return `Training has gone wrong: ${signs}. ${advice}`;
}

function faultWarning({ epoch, fault }, hasMoved) {
  const advice = hasMoved
    ? LOWER_THE_RATE
    : "No weight has moved yet: check the weights, the rate and the data.";
  return `Training diverged in epoch ${epoch + 1}: ${FAULTS[fault]}. ${advice}`;
}

/** Returns what is wrong with the course of the loss, or "". */
function lossSign({ start, best, peak, recent }, unexplained, loss) {
  const scale = Math.abs(start);
  const grown = `the loss has grown from ${numberText(best, 2)} to ${numberText(loss, 2)}`;
  if (Number.isNaN(loss) || loss >= start + 10 * scale + 0.1) return grown;

  // A healthy run may overshoot for an epoch or two.
  if (unexplained > FITS && recent.length >= 3) {
    const lowestOfLate = Math.min(loss, ...recent.slice(-3));
    if (lowestOfLate > best + 0.5 * scale) return grown;
    if (unexplained > FAILS && best > 0 && lowestOfLate > 10 * best) return grown;
  }
  const low = Math.min(...recent);
  const high = Math.max(...recent);
  if (isSwinging(recent) && (unexplained > FITS || high - low > 0.5 * scale)) {
    return `the loss swings between ${numberText(low, 2)} and ${numberText(high, 2)}`;
  }
  if (unexplained > FAILS && peak > 1000 * scale + 1) {
    return `the loss soared to ${numberText(peak, 2)}`;
  }
  return "";
}

/** Says whether the loss often rises by much, and hardly falls on the whole. */
function isSwinging(recent) {
  if (recent.length < RECENT_EPOCHS) return false;
  const level = Math.abs(meanOf(recent));
  const rises = recent.filter((loss, i) => i > 0 && loss - recent[i - 1] > 0.2 * level);
  const half = RECENT_EPOCHS / 2;
  const fall = meanOf(recent.slice(0, half)) - meanOf(recent.slice(half));
  return rises.length >= 4 && fall < 0.25 * level;
}

/** Returns what is wrong with the first stack whose units have stopped learning, or "". */
function unitSign(stacks, unexplained, { start, peak }) {
  // After an overshoot, flat units are more likely its work than that of learning.
  const hasOvershot = peak > start + 0.25 * Math.abs(start);
  const fitsBelow = hasOvershot ? FITS / 4 : FITS;
  if (unexplained <= fitsBelow) return "";
  for (const stack of stacks) {
    const { title, f, slots, dead, flat, blocked } = stack;
    const alive = slots.length - dead.size;
    if (f === "relu" && alive <= Math.min(3, slots.length / 4) && unexplained > FAILS) {
      return `“${title}” has ${counted(dead.size, "dead unit")} out of ${slots.length}`;
    }
    if (blocked > 0.75) {
      const state = f === "relu" ? "off" : "saturated";
      return `“${title}” is ${state} on most of the patterns that are missed, and hardly learns`;
    }
    if (f !== "relu" && stack !== stacks.at(-1) && flat > 0.8) {
      return `the units of “${title}” are saturated ${Math.floor(100 * flat)}% of the time`;
    }
  }
  return "";
}
