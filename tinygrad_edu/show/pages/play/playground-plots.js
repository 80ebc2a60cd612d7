// The pictures share these colours, and these axes on a canvas. A colour is [red, green, blue].

const ORANGE = [230, 140, 0];
const BLUE = [0, 114, 178];
const CLASSES = [
  BLUE, ORANGE, [0, 158, 115], [204, 121, 167], [86, 180, 233],
  [213, 94, 0], [153, 153, 51], [136, 34, 85], [119, 102, 221], [128, 128, 128],
];
const classColour = (index) => CLASSES[index % CLASSES.length];
const cssColour = (colour) => `rgb(${colour})`;
const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** Returns a pixel for a number from −1 to 1: blue, through clear, to orange. */
const signedPixel = (x) => [...(x > 0 ? ORANGE : BLUE), 255 * Math.min(1, Math.abs(x))];

/** Fills a canvas with pixels of [red, green, blue, alpha], row by row, and returns it. */
function paintPixels(canvas, width, pixels) {
  canvas.width = width;
  canvas.height = Math.ceil(pixels.length / width);
  const image = new ImageData(canvas.width, canvas.height);
  pixels.forEach((pixel, i) => image.data.set(pixel, 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Returns round numbers in a range, each as [place, text], with digits that tell them apart. */
function ticks([low, high], leastStep = 0) {
  const rough = Math.max((high - low) / 5, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((x) => x * power).find((x) => x >= rough);
  const needed = Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1;
  const digits = clamp(needed, 3, 15) || 3;
  const places = Array.from({ length: 6 }, (_, i) => (Math.ceil(low / step) + i) * step);
  return places.filter((x) => x <= high).map((x) => [x, numberText(x, digits)]);
}

/** Returns ticks for a log axis: powers of 10, or 1, 2 and 5 times those, or round numbers. */
function logTicks([low, high]) {
  if (high - low <= 0.8) {
    return ticks([10 ** low, 10 ** high]).map(([x, text]) => [Math.log10(x), text]);
  }
  let places = ticks([low, high], 1).map(([power]) => power);
  if (high - low <= 2) {
    const multiples = (power) => [1, 2, 5].map((x) => power + Math.log10(x));
    places = [Math.floor(low), ...places].flatMap(multiples);
  }
  return places.filter((x) => x >= low && x <= high).map((x) => [x, numberText(10 ** x, 3)]);
}

/** Returns an entry of a legend, which stays in one piece. */
function legendKey(colour, text) {
  const swatch = element("i", { style: `background: ${cssColour(colour)}` });
  return element("span", { className: "key" }, swatch, text);
}

/** This clears a canvas and draws axes on it, for the ranges `xs` and `ys`. */
class Plot {
  constructor(canvas, xs, ys, { xName, yName, xTicks = ticks(xs), yTicks = ticks(ys) }) {
    const { clientWidth: width, clientHeight: height } = canvas;
    const em = 0.8 * parseFloat(themeValue("font-size"));
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    const box = new DOMRect(4.6 * em, 0.5 * em, width - 5.6 * em, height - 3.2 * em);
    this.xs = xs;
    this.ys = ys;
    this.box = box; // the rectangle inside the axes
    this.pen = pen;
    this.em = em;
    this.width = width;
    this.ink = themeValue("--ink");

    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `${em}px system-ui, sans-serif`;
    pen.fillStyle = themeValue("--faint");
    pen.strokeStyle = themeValue("--line");
    pen.strokeRect(box.x, box.y, box.width, box.height);
    this.markAcross(xTicks);
    this.markUp(yTicks);
    this.write(xName, box.x + box.width / 2, height - 0.3 * em, "center", box.width);
    pen.save();
    pen.rotate(-Math.PI / 2);
    this.write(yName, -box.y - box.height / 2, 0.9 * em, "center", box.height);
    pen.restore();
    pen.rect(box.x, box.y, box.width, box.height);
    pen.clip();
  }

  write(text, x, y, alignment, room) {
    this.pen.textAlign = alignment;
    this.pen.fillText(text, x, y, room);
  }

  /** Marks the x axis. A text that would run into the one before it is left out. */
  markAcross(marks) {
    const { pen, box, em } = this;
    let free = -Infinity;
    for (const [x, text] of marks) {
      const [across] = this.at(x, 0);
      const half = pen.measureText(text).width / 2;
      const middle = Math.min(across, this.width - half);
      pen.fillRect(across, box.bottom, 1, 3);
      if (middle - half < free) continue;
      this.write(text, middle, box.bottom + 1.2 * em, "center");
      free = middle + half + em / 3;
    }
  }

  /** Marks the y axis likewise. */
  markUp(marks) {
    const { pen, box, em } = this;
    let last = Infinity;
    for (const [y, text] of marks) {
      const [, down] = this.at(0, y);
      pen.fillRect(box.x - 3, down, 3, 1);
      if (Math.abs(down - last) < em) continue;
      this.write(text, box.x - 5, down + 0.35 * em, "right", 3.1 * em);
      last = down;
    }
  }

  /** Returns a point's place on the canvas. A very far one is drawn in, for the pen's sake. */
  at(x, y) {
    const { box, xs, ys } = this;
    const share = (value, [low, high]) => clamp((value - low) / (high - low), -9, 9);
    return [box.x + box.width * share(x, xs), box.bottom - box.height * share(y, ys)];
  }

  line(points, colour, lineWidth = 2) {
    const { pen } = this;
    pen.strokeStyle = cssColour(colour);
    pen.lineWidth = lineWidth;
    pen.lineJoin = "round";
    pen.lineCap = "round";
    pen.beginPath();
    for (const point of points) pen.lineTo(...this.at(...point));
    pen.stroke();
  }

  dot(point, colour, { isChosen = false, isWrong = false } = {}) {
    const { pen } = this;
    const isPale = Math.min(...colour) > 150;
    pen.fillStyle = cssColour(colour);
    pen.strokeStyle = isPale ? "gray" : "white";
    pen.lineWidth = 1;
    if (isChosen || isWrong) {
      pen.strokeStyle = this.ink;
      pen.lineWidth = isChosen ? 3 : 1.5;
    }
    const [x, y] = this.at(...point);
    const radius = isChosen ? 7 : 3.5;
    pen.beginPath();
    if (isWrong) pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}
