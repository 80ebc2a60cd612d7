"""This gathers what the page must know of one model: its programs, its wiring and its file."""

import math
from collections.abc import Callable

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
from ....native import one_run, tracing
from ....native.compiler.gradient import with_training
from ....native.compiler.graph import Graph
from ....native.compiler.layout import WeightLayout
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
from .formulas import PageFormulas
from .javascript import program
from .live_sheet import SEED, LiveSheet
from .wiring import wiring

MOST_CONNECTIONS = 20_000
_RULES = {id(getattr(losses, name)): rule for name, rule in OUTPUT_RULES.items()}


class ExportedModel:
    """One model as the page has it. `data` is for the scripts, and `programs` is JavaScript.

    Each program takes a *row*: one pattern's inputs, followed by its targets.

    - "train" gives the loss, and adds to each weight's gradient.
    - "predict" gives the outputs.

    A model that is made of neurons has three more:

    - "inspect" gives every number in the pattern's worksheet, as `LiveSheet.record` lists them.
    - "respond" gives just the first of those, which are the units' outs.
    - "lines" is a list, with a small program for each printed formula.
    """

    def __init__(
        self, objective: Objective[Module], notation: Notation, columns: tuple[str, ...] | None
    ) -> None:
        self.objective = objective
        self.parameters = Parameters(objective.model)
        self.weights = self.parameters.values
        self.input_count = objective.training.X.shape[1]
        self.first_row = [*objective.training.X[0].tolist(), *objective.training.D[0].tolist()]
        self.rule = _RULES.get(id(objective.loss))  # a user's own loss has none
        self._check_weights()
        objective.check_targets()
        nodes = topological_order(objective.row_loss(objective.training, 0))
        connections = sum(x in self.parameters.place for node in nodes for x in node.inputs)
        _require_small(connections)
        outputs = objective.outputs(self.first_row[: self.input_count])
        self.output_shape = np.shape(np.asarray(outputs, dtype=object))

        self.programs = {"train": self._training_program()}
        self.programs["predict"] = program(*self._compiled(self._predictions))
        trained = set(objective.model.parameters())
        self.data: dict[str, object] = {
            "frozen": [place for place, weight in enumerate(self.weights) if weight not in trained],
            "weights": numbers_of(self.weights).tolist(),
            "freshLimits": self._fresh_limits(),
            "connections": max(connections, len(nodes)),  # the scripts take it as a pattern's cost
            "columns": columns and [printable(name) for name in columns],
            **self._download(columns),
        }
        try:
            self._add_network(notation)
        except ValueError as error:  # it can still train, and the page says why it shows no units
            self.data["noNetwork"] = str(error)

    def javascript(self) -> str:
        """Return a JavaScript object that has all the programs by name."""
        return "{" + ",\n".join(f"{name}:{code}" for name, code in self.programs.items()) + "}"

    def _check_weights(self) -> None:
        refuse_computed(self.weights)
        if not self.objective.model.parameters():
            raise ValueError("the model has no weights to train")
        _require_small(len(self.weights))
        if not np.isfinite(numbers_of(self.weights)).all():
            raise ValueError("the model has a weight that is NaN or infinite")

    # The programs.

    def _training_program(self) -> str:
        objective = self.objective

        def loss_of(row: list[Value]) -> list[Value]:
            return [objective.pattern_loss(row[: self.input_count], row[self.input_count :])]

        trace = tracing.trace(
            loss_of, self.first_row, [objective.model, objective.loss], self.weights
        ).trace
        pipeline = Pipeline(trace, self.weights, with_scans=False)
        graph = with_training(pipeline.graph, pipeline.layout.trained_size)
        return program(guarded(graph, graph.node("seed", ())), pipeline.layout)

    def _predictions(self, row: list[Value]) -> list[Value]:
        """Return the outputs. If the loss takes them as logits, return their probabilities."""
        outputs = self.objective.outputs(row[: self.input_count])
        values = [as_value(out) for out in flat_items(outputs, "the model")]
        if self.rule is None or not self.rule.squash_name:
            return values
        if self.rule.squash_name == "softmax":
            return list(softmax(values))
        return [ops.sigmoid(value) for value in values]

    def _compiled(self, f: Callable[[list[Value]], list[Value]]) -> tuple[Graph, WeightLayout]:
        """Trace a function of a row, and return its graph and where its weights lie."""
        trace = one_run.record(f, self.first_row)
        pipeline = Pipeline(trace, self.weights, with_scans=False)
        graph = pipeline.graph
        if SEED in trace.weights:  # the function has a backward pass of its own
            address = pipeline.layout.addresses[trace.weights.index(SEED)]
            graph = guarded(graph, graph.node("weight", (), int(address)))
        # Only training must stop at a number that is not finite. These programs just show it.
        graph.nodes = [node for node in graph.nodes if node.kind != "check"]
        return graph, pipeline.layout

    # The buttons "Fresh weights" and "Download".

    def _fresh_limits(self) -> list[float]:
        """Return an r for each weight, so that uniform(−r, r) has the spread of its array."""
        weights = numbers_of(self.weights)
        limits = np.abs(weights)
        for places in self.parameters.keys.values():
            limit = math.sqrt(3 * np.mean(weights[places] ** 2))
            if limit == 0 and places.ndim > 1:  # a matrix of zeros gets about Glorot's limit
                limit = math.sqrt(6 / (1 + sum(places.shape)))
            limits[places] = limit
        return [float(f"{limit:.3g}") for limit in limits]

    def _download(self, columns: tuple[str, ...] | None) -> dict[str, object]:
        """Return the file to download, and the Python that opens it.

        Each array in the file is {"@places": …}, which the script replaces with today's weights.
        """
        places_by_name = self.parameters.keys
        try:
            document = model_file.encode(layer_arrays(self.objective.model), columns)
        except ValueError:  # `nn.load` cannot build this kind of model, so give just its weights
            state = {name: {"@places": places.tolist()} for name, places in places_by_name.items()}
            return {"file": state, "opener": "model.load_state_dict(json.load(open(path)))"}
        places_in_order = iter(places_by_name.values())
        for layer in document["layers"]:
            for part in ("weight", "bias"):
                if layer.get(part):
                    # A lone Neuron's arrays lack the axis for units, which the file has.
                    places = next(places_in_order).reshape(np.shape(layer[part]))
                    layer[part] = {"@places": places.tolist()}
        return {"file": document, "opener": "model = nn.load(path)"}

    # The network and its formulas.

    def _add_network(self, notation: Notation) -> None:
        """Raise ValueError if the model is not made of neurons alone."""
        own_loss = None if self.rule else self._own_loss
        live = LiveSheet(self._problem(), notation, own_loss)
        example = WorkedExample(live.sheet, Precision(4))
        network = live.only_pass.network

        graph, layout = self._compiled(live.record)
        self.programs["inspect"] = program(graph, layout)
        graph.results = graph.results[: network.slots - network.first_unit]
        self.programs["respond"] = program(graph, layout)

        formulas = PageFormulas(live, example.symbols)
        conventions = [block for block in example.conventions() if isinstance(block, Prose)]
        self.data |= {
            "network": wiring(example.names),
            "formulas": formulas.data(),
            "conventions": [to_html(convention) for convention in conventions],
        }
        self.programs["lines"] = f"[{','.join(formulas.programs)}]"

    def _problem(self) -> Problem:
        """Return a problem of one pattern, whose formulas hold for all the patterns."""
        patterns = self.objective.training
        # A softmax's f′ cancels only for targets that sum to 1, so take the row furthest from that.
        first = 0
        if patterns.D.shape[1] > 1:
            first = int(np.abs(patterns.D.sum(axis=1) - 1).argmax())
        rows = [first, -1]  # it takes a second row to see if the wiring depends on the pattern
        X = for_numpy(patterns.X[rows].reshape(-1, *patterns.x_shape), patterns.labels)
        if self.rule:
            loss = self.objective.loss
            D = patterns.D[rows]
        else:  # squared error stands in for a user's own loss, until LiveSheet replaces it
            loss = losses.squared_error
            D = np.zeros((len(rows), math.prod(self.output_shape)))
        problem = Problem(self.objective.model, X, D, loss, 0, "sum", takes_functions=False)
        if not problem.is_general:
            raise ValueError("the model computes with its inputs other than through neurons")
        problem.X = problem.X[:1]
        problem.D = problem.D[:1]
        problem.has_rows = False
        return problem

    def _own_loss(self, outputs: list[Value], d: list[Value]) -> Value:
        """Call the user's loss, with the flat outputs in the shape that the model gives them."""
        shaped = as_pattern(outputs, self.output_shape) if self.output_shape else outputs[0]
        return self.objective.loss_of(shaped, d)


def _require_small(connections: int) -> None:
    if connections > MOST_CONNECTIONS:
        raise ValueError(
            f"a model of {connections:,} connections is too large for a page: the limit is "
            f"{MOST_CONNECTIONS:,}, counting each use of a weight. Train it with tg.fit(jit=True)"
        )
