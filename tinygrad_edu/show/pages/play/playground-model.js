// This shows one model: its pictures, its mistakes, its formulas and its status.

// A picture is drawn as finely as this many multiplications allow.
const WORK_PLAYING = 4e5;
const WORK_PAUSED = 6e6;

class ModelView {
  /** `listeners` has `choosePattern(row)` and `chooseWeight(slot, place)`, for clicks. */
  constructor(trainer, unfolded, listeners) {
    const { network, noNetwork } = trainer.model;
    this.trainer = trainer;
    this.task = new Task(trainer.programs.predict.addresses.results.length);
    this.fitView = new FitView(trainer, this.task);
    this.mistakes = new MistakeList(this.task, listeners.choosePattern);
    byId("fit-panel").hidden = !this.task.isComparable && trainer.X[0].length > 2;
    byId("network-panel").hidden = !network;
    byId("chain-panel").hidden = !network;
    byId("no-network").textContent = network ? "" : `No units are shown: ${noNetwork}.`;
    document.querySelector("main").classList.toggle("bare", !network);
    if (!network) return;
    this.wiring = new Wiring(network);
    this.networkView = new NetworkView(trainer, this.task, this.wiring, listeners.chooseWeight);
    this.stepView = new StepView(trainer, this.wiring, unfolded);
  }

  /** Runs the model over the data: once for each version of the weights, whatever is chosen. */
  survey(work) {
    const { trainer, task } = this;
    if (this.surveyed?.version === trainer.version && this.surveyed.work === work) return;
    this.surveyed = { version: trainer.version, work };
    const rows = affordableRows(trainer, work === WORK_PLAYING ? work : Infinity);
    this.answers = new Answers(trainer, task, rows);
    if (!this.wiring) return;
    const sample = evenSample(rows, affordableRows(trainer, work / 3).length);
    this.unitSurvey = surveyUnits(trainer, task, this.answers, sample);
  }

  /** Draws what can be followed while training plays. `link` has the chosen weight. */
  drawPlaying(link) {
    const { trainer } = this;
    this.survey(WORK_PLAYING);
    this.drawStatus(`epoch ${trainer.epoch}`, trainer.losses.recent.at(-1) ?? trainer.losses.start);
    this.mistakes.drawPlaying(this.answers);
    this.fitView.draw(WORK_PLAYING, this.answers, null);
    this.stepView?.drawPlaying();
    this.networkView?.draw(WORK_PLAYING, this.unitSurvey, link, null);
  }

  /** `chosen` is the row that the reader has chosen. If it is null, the next one is on show. */
  drawPaused(link, chosen) {
    const { trainer, task } = this;
    const row = chosen ?? trainer.nextRow;
    const { epoch, done, X } = trainer;
    this.survey(WORK_PAUSED);
    let progress = `epoch ${epoch}`;
    if (done > 0) progress += ` + ${done} of ${X.length} patterns`;
    this.drawStatus(progress, trainer.currentLoss());
    this.mistakes.draw(this.answers, chosen);
    this.fitView.draw(WORK_PAUSED, this.answers, row);
    const verdict = task.isComparable ? task.verdict(this.answers.outputs.get(row), row) : "";
    byId("verdict").textContent = verdict;
    if (!this.wiring) return;
    this.stepView.draw(row, link.place);
    this.networkView.draw(WORK_PAUSED, this.unitSurvey, link, this.stepView.reads());
  }

  drawStatus(progress, loss) {
    const { trainer, task, answers } = this;
    const parts = [progress, `loss ${numberText(loss)}`];
    if (task.kind !== "numbers" && task.isComparable) {
      const right = answers.rows.length - answers.wrong.length;
      parts.push(`${Math.floor((100 * right) / answers.rows.length)}% right`);
    }
    byId("status").textContent = parts.join(" · ");
    const warning = warningFor(trainer, answers, this.unitSurvey, loss);
    if (byId("warning").textContent !== warning) byId("warning").textContent = warning;
  }
}
