// This lets Back undo training. Training is repeatable, so it replays from a snapshot.

const MOST_SNAPSHOTS = 200;

/** Whatever changes a trainer goes through its history. */
class TrainingHistory {
  constructor(trainer) {
    this.trainer = trainer;
    this.entries = []; // each has a snapshot, the settings, and how many patterns followed
  }

  /** Does an action, which either trains or else jumps, as an edit or a reset does. */
  record(action, { isJump = false } = {}) {
    const { trainer, entries } = this;
    const entry = { snapshot: trainer.snapshot(), settings: { ...trainer.settings } };
    const before = trainer.position;
    action();
    entry.patterns = isJump ? 0 : trainer.position - before;
    if (isJump || entry.patterns > 0) entries.push(entry);
    if (entries.length > MOST_SNAPSHOTS) entries.shift();
  }

  /** Takes back the last pattern, or the last jump. */
  back() {
    const { trainer, entries } = this;
    const entry = entries.at(-1);
    if (!entry) return;
    entry.patterns = Math.max(entry.patterns - 1, 0);
    if (entry.patterns === 0) entries.pop();
    const { settings } = trainer;
    trainer.settings = entry.settings;
    trainer.restore(entry.snapshot);
    trainer.trainUntil(trainer.position + entry.patterns);
    trainer.settings = settings;
    trainer.orderPatterns();
  }
}
