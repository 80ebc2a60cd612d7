// While training plays, this loop trains for a moment, draws if it is time to, and then yields.
//
// A *position* in training counts the patterns that have been met, in all epochs.

const SLICE_MS = 12; // of training, between two looks at the mouse and the keyboard

let playing = null; // its timer, its goal, and the time and the epoch that its pace counts from
let nextDrawing = 0; // the time before which the loop does not draw again

/** Trains until the position `goal()`. It goes in slices, so that a long epoch can be paused. */
function play(goal) {
  pause();
  playing = { time: performance.now(), epoch: trainer.epoch, goal };
  nextDrawing = 0;
  trainSlice();
}

function trainSlice() {
  playing.timer = setTimeout(trainSlice); // first, so that the timer's least delay passes in work
  const now = performance.now();
  // The tiny term keeps 0 · Infinity, at the fastest speed, from being NaN.
  const epochsDue = Math.floor(((now - playing.time + 1e-9) * settings.speed) / 1000);
  const positionDue = (playing.epoch + 1 + epochsDue) * PATTERNS;
  if (trainer.position < positionDue) {
    record(() => trainer.trainUntil(Math.min(positionDue, playing.goal()), now + SLICE_MS));
  }
  if (trainer.fault || trainer.position >= playing.goal()) finishPlaying();
  else if (performance.now() > nextDrawing) draw();
}

function playOrPause() {
  if (playing) {
    // A short epoch is finished, so that the pause falls on a round number.
    const end = Math.ceil(trainer.position / PATTERNS) * PATTERNS;
    record(() => trainer.trainUntil(Math.min(end, playing.goal()), performance.now() + 50));
    finishPlaying();
  } else {
    const firstEpoch = trainer.epoch;
    play(() => (settings.until > firstEpoch ? settings.until * PATTERNS : Infinity));
  }
}

function pause() {
  clearTimeout(playing?.timer);
  playing = null;
}

function pauseAndDraw() {
  pause();
  draw();
}

/** A pattern that the reader chose stays on show only if it is in the next step. */
function finishPlaying() {
  if (!trainer.nextBatch().includes(chosenRow())) settings.pattern = null;
  pauseAndDraw();
}

/** Pauses, and shows the formulas for the pattern that training will meet next. */
function showNextPattern() {
  settings.pattern = null;
  pauseAndDraw();
}
