"""The playground in Chromium: its speed, and how long a click would have to wait meanwhile."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import duration, row, seconds, table
from playwright.sync_api import sync_playwright

import tinygrad_edu as tg
from tinygrad_edu import datasets, losses, nn

PLAY = """async () => {
  const begin = performance.now();
  let [last, longest] = [begin, 0];
  byId("play").click();
  while (last - begin < 4000) {
    await new Promise(requestAnimationFrame);
    [last, longest] = [performance.now(), Math.max(longest, performance.now() - last)];
  }
  return [1000 * trainer.epoch / (last - begin), longest / 1000];
}"""
SPIRALS = datasets.spirals(200, seed=0)
WIDE = np.random.default_rng(0).random((1800, 64)), np.arange(1800) % 2


def main():
    columns = ("Writing", "Size", "Epochs a second", "Longest wait for a frame")
    table("The playground, at its fastest", "Net, rows, batch", *columns)
    path = Path(tempfile.mkdtemp()) / "page.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for sizes, (X, D), batch in (
            *(((2, 8, 8, 1), SPIRALS, batch) for batch in (200, 10, 1)),
            ((2, 30, 30, 1), SPIRALS, 10),
            ((2, 130, 130, 1), SPIRALS, 10),
            ((64, 32, 1), WIDE, 32),
        ):
            model = nn.MLP(sizes[0], sizes[1:], "tanh", "sigmoid", seed=0)
            write = partial(tg.playground, model, X, D, losses.log_loss, 0.03, batch)
            time, size = seconds(write, rounds=1), write().save(path).stat().st_size
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(f"{path.as_uri()}#speed=Infinity")
            speed, wait = page.evaluate(PLAY)
            page.close()
            name = f"{'-'.join(map(str, sizes))}, {len(X)}, {batch}"
            row(name, duration(time), f"{size // 1000:,} kB", f"{speed:,.0f}", duration(wait))
