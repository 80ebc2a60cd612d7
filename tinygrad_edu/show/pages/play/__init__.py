"""The playground is a page that trains a user's network in the browser, and shows each step.

Its scripts know no op, loss or activation. Python traces the model, and writes the compiler's
graph out as JavaScript. So a new activation needs no change here. It trains as soon as it is made
of ops. Its formulas appear once `nn/activations.py` and `delta/transfers.py` have its op's name.

Python makes the page:

- `page.py` has `playground`, which checks its arguments and puts the page together.
- `exported_model.py` gathers all that the page must know of one model.
- `javascript.py` writes a graph as JavaScript, and `branches.py` guards its backward pass.
- `wiring.py` describes the network for its picture.
- `live_sheet.py` works a worksheet on Values, with `value_calculator.py`, so that it can be traced.
- `formulas.py` prints that sheet's formulas with gaps for the numbers.

The scripts run it. `playground.js` has the controls, and each of the rest is `playground-….js`:

- Training: `loop`, `trainer`, `programs`, `math`, `history`, `settings` and `address`.
- Judging the model: `task`, `health` and `losses`.
- The pictures: `model`, `network`, `wiring`, `fit`, `mistakes` and `plots`.
- One weight's step: `step`, `derivation`, `lines`, `numbers` and `picker`.
"""

from .page import playground

__all__ = ["playground"]
