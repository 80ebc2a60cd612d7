"""This folder is `fit`, which trains a model. Read the files in this order.

- loop.py has `fit` itself: the loop over epochs, and the reasons to stop it.
- eager.py takes one step: forward, backward, update. native/stepper.py does so in machine code.
- objective.py computes the loss for one row of the data.
- job.py adds the optimizer and the batches to that.
- trainer.py has the loop over steps, which drives either stepper.
- history.py has what `fit` returns.

The other two can be skipped.

- divergence.py words the error and the warning for a loss that blows up.
- progress.py has the progress bar.
"""

from .history import History
from .loop import fit

__all__ = ["History", "fit"]
