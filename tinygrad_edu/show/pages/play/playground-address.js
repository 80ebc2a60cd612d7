// This writes a trainer's snapshot as three entries of the address, and reads it back.

const trainerKeys = (index) => [`at${index}`, `weights${index}`, `losses${index}`];

/** Returns the entries. What has not changed since the page was made is null, and so left out. */
function writtenTrainer(trainer, index) {
  const { epoch, done, inBatch, isShuffled, fault, weights, losses, model } = trainer;
  const hasMoved = weights.some((weight, place) => weight !== model.weights[place]);
  const hasBegun = trainer.position > 0 || Boolean(fault);
  const at = [epoch, done, inBatch, Number(isShuffled)];
  if (fault) at.push(fault);
  const [atKey, weightsKey, lossesKey] = trainerKeys(index);
  return {
    [atKey]: hasBegun ? at.join("-") : null,
    [weightsKey]: hasMoved ? packNumbers([...weights]) : null,
    [lossesKey]: hasBegun ? packNumbers(losses.toNumbers()) : null,
  };
}

/** Puts a trainer where the address has it. If that is damaged, it restarts and returns false. */
function followTrainer(trainer, index, state) {
  const [at, packedWeights, packedLosses] = trainerKeys(index).map((key) => state[key]);
  const { model } = trainer;
  const weights = packedWeights === undefined ? model.weights : unpackNumbers(packedWeights);
  const hasWeights = weights?.length === model.weights.length && weights.every(Number.isFinite);
  if (hasWeights && at === undefined && packedLosses === undefined) {
    trainer.restart(weights);
    return true;
  }
  const progress = readProgress(at ?? "", trainer.X.length);
  const numbers = unpackNumbers(packedLosses ?? "");
  const losses = progress && numbers && LossRecord.fromNumbers([...numbers], progress.epoch);
  if (!hasWeights || !losses) {
    trainer.restart(model.weights);
    return false;
  }
  trainer.restore({ ...progress, weights, losses });
  return true;
}

/** Reads a text such as 12-5-1-0: the epoch, `done`, `inBatch`, `isShuffled`, and any fault. */
function readProgress(text, patterns) {
  const parts = text.match(/^(\d{1,12})-(\d+)-(\d+)-([01])(?:-(\w+))?$/);
  if (!parts) return null;
  const [epoch, done, inBatch, shuffled] = parts.slice(1, 5).map(Number);
  const fault = parts[5] ?? null;
  if (done >= patterns || inBatch > done) return null;
  if (fault && !Object.hasOwn(FAULTS, fault)) return null;
  return { epoch, done, inBatch, isShuffled: shuffled === 1, fault };
}
