"""All that the page must know of one model: its programs, its wiring, and the form of its file."""

import math

import numpy as np

from .... import losses, ops
from ....core.conveniences import numbers_of
from ....core.functions import softmax
from ....core.numpy_functions import for_numpy
from ....core.patterns import as_pattern
from ....delta.output_rules import OUTPUT_RULES
from ....delta.problem import Problem
from ....delta.units import Parameters
from ....engine import Value, as_value, topological_order
from ....native import tracing
from ....native.compiler.gradient import with_training
from ....native.compiler.pipeline import Pipeline
from ....nn import Module, model_file
from ....nn.layers import layer_arrays
from ....sheet.notation import Notation
from ....sheet.precision import Precision
from ....sheet.worked_example import WorkedExample
from ....sheet.writing.document import Prose
from ....sheet.writing.markup import printable, to_html
from ....support.sequences import flat_items
from ....training.job import refuse_computed
from ....training.objective import Objective
from .branches import guarded
from .chains import Chains
from .javascript import program
from .live_sheet import SEED, LiveSheet
from .wiring import wiring

MOST_CONNECTIONS = 20_000
_RULES = {id(getattr(losses, name)): rule for name, rule in OUTPUT_RULES.items()}


class Exported:
    """`data` is for the page's scripts, and `programs` has JavaScript by name.

    Every model has "train" and "predict". One that is made of neurons also has "inspect", for the
    numbers in its sheet, "respond", for its units' outs alone, and "lines", to check printed lines.
    """

    def __init__(
        self, job: Objective[Module], notation: Notation, columns: tuple[str, ...] | None
    ) -> None:
        self.job, self.parameters, self.programs = job, Parameters(job.model), dict[str, str]()
        self.values, (X, D, *_) = self.parameters.values, job.training
        self.inputs, self.row = X.shape[1], [*X[0].tolist(), *D[0].tolist()]
        self.rule = _RULES.get(id(job.loss))
        self._check_weights()
        job.check_targets()
        nodes = topological_order(job.row_loss(job.training, 0))
        uses = sum(x in self.parameters.place for node in nodes for x in node.inputs)
        _require_small(uses)
        self.output_shape = np.shape(np.asarray(self._outputs(self.row), dtype=object))
        self._write_training()
        self._write("predict", self._predictions)
        trained = set(job.model.parameters())
        self.data: dict[str, object] = {
            "frozen": [place for place, value in enumerate(self.values) if value not in trained],
            "weights": numbers_of(self.values).tolist(),
            "reaches": self._reaches(),
            "connections": max(uses, len(nodes)),
            "columns": columns and [printable(name) for name in columns],
            **self._file(columns),
        }
        try:
            self.data |= self._network(notation)
        except ValueError as error:
            self.data["noNetwork"] = str(error)

    def _check_weights(self) -> None:
        refuse_computed(self.values)
        if not self.job.model.parameters():
            raise ValueError("the model has no weights to train")
        _require_small(len(self.values))
        if not np.isfinite(numbers_of(self.values)).all():
            raise ValueError("the model has a weight that is NaN or infinite")

    def _outputs(self, row: list[float] | list[Value]) -> object:
        return self.job.outputs(row[: self.inputs])

    def _predictions(self, row: list[Value]) -> list[Value]:
        outputs = [as_value(out) for out in flat_items(self._outputs(row), "the model")]
        squash = self.rule.squash_name if self.rule else ""  # what a loss makes of logits
        if squash == "softmax":
            return list(softmax(outputs))
        return list(map(ops.sigmoid, outputs)) if squash else outputs

    def _write_training(self) -> None:
        job, count = self.job, self.inputs
        trace = tracing.trace(
            lambda row: [job.pattern_loss(row[:count], row[count:])],
            self.row,
            [job.model, job.loss],
            self.values,
        ).trace
        pipeline = Pipeline(trace, self.values, with_scans=False)
        layout = pipeline.layout
        graph = with_training(pipeline.graph, layout.trained_size)
        self.programs["train"] = program(guarded(graph, graph.node("seed", ())), layout)

    def _write(self, name: str, f: tracing.ListFunction, **parts: slice) -> None:
        """A program for all that `f` gives, and one for each part of that."""
        trace = tracing.record(f, self.row)
        pipeline = Pipeline(trace, self.values, with_scans=False)
        graph, layout = pipeline.graph, pipeline.layout
        if SEED in trace.weights:
            place = layout.addresses[trace.weights.index(SEED)]
            graph = guarded(graph, graph.node("weight", (), int(place)))
        graph.nodes = [node for node in graph.nodes if node.kind != "check"]
        results = graph.results
        for each, part in {name: slice(None), **parts}.items():
            graph.results = results[part]
            self.programs[each] = program(graph, layout)

    def _reaches(self) -> list[float]:
        """Fresh weights come from uniform(−r, r), with the spread that their array has now."""
        weights = numbers_of(self.values)
        reaches = np.abs(weights)
        for places in self.parameters.keys.values():
            reach = math.sqrt(3 * np.mean(weights[places] ** 2))
            reaches[places] = reach or (places.ndim > 1) * math.sqrt(6 / (1 + sum(places.shape)))
        return [float(f"{reach:.3g}") for reach in reaches]

    def _file(self, columns: tuple[str, ...] | None) -> dict[str, object]:
        """The JSON to download, with the places of the weights where their numbers will go."""
        arrays = {key: {"@places": places.tolist()} for key, places in self.parameters.keys.items()}
        try:
            document = model_file.encode(layer_arrays(self.job.model), columns)
        except ValueError:
            return {"file": arrays, "opener": "model.load_state_dict(json.load(open(path)))"}
        in_order = iter(self.parameters.keys.values())
        for layer in document["layers"]:
            for part in filter(layer.get, ("weight", "bias")):  # a Neuron's lack the units' axis
                layer[part] = {"@places": next(in_order).reshape(np.shape(layer[part])).tolist()}
        return {"file": document, "opener": "model = nn.load(path)"}

    def _network(self, notation: Notation) -> dict[str, object]:
        live = LiveSheet(self._problem(), notation, None if self.rule else self._loss)
        example, network = WorkedExample(live.sheet, Precision(4)), live.only_pass.network
        self._write("inspect", live.record, respond=slice(network.slots - network.first_unit))
        chains = Chains(live, example.symbols)
        formulas = chains.for_the_page()
        self.programs["lines"] = f"[{','.join(chains.programs)}]"
        return {
            "network": wiring(example.names),
            "formulas": formulas,
            "conventions": [to_html(x) for x in example.conventions() if isinstance(x, Prose)],
        }

    def _problem(self) -> Problem:
        """One pattern stands for all. Squared error stands in for a user's own loss."""
        X, D, _, x_shape, _, labels = self.job.training
        # It takes two rows to see if the wiring is general. A softmax's f′ cancels only for targets
        # that sum to 1, so the first is the row that is furthest from that.
        rows = [int(np.abs(D.sum(axis=1) - 1).argmax()) if D.shape[1] > 1 else 0, -1]
        X = for_numpy(X[rows].reshape(-1, *x_shape), labels)
        D = D[rows] if self.rule else np.zeros((2, math.prod(self.output_shape)))
        loss = self.job.loss if self.rule else losses.squared_error
        problem = Problem(self.job.model, X, D, loss, 0, "sum", takes_functions=False)
        if not problem.is_general:
            raise ValueError("the model computes with its inputs other than through neurons")
        problem.X, problem.D, problem.has_rows = problem.X[:1], problem.D[:1], False
        return problem

    def _loss(self, outputs: list[Value], d: list[Value]) -> Value:
        shaped = as_pattern(outputs, self.output_shape) if self.output_shape else outputs[0]
        return self.job.loss_of(shaped, d)


def _require_small(connections: int) -> None:
    if connections > MOST_CONNECTIONS:
        raise ValueError(
            f"a model of {connections:,} connections is too large for a page: the limit is "
            f"{MOST_CONNECTIONS:,}, counting each use of a weight. Train it with tg.fit(jit=True)"
        )
