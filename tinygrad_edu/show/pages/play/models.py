"""All that the page must know of one model: its programs, its wiring, and the form of its file."""

import copy
import math
from typing import Any

import numpy as np

from .... import losses
from ....core.conveniences import numbers_of
from ....core.numpy_functions import for_numpy
from ....core.patterns import as_pattern
from ....delta.notation import Notation
from ....delta.output_rules import OUTPUT_RULES
from ....delta.problem import Problem
from ....delta.symbols import Names
from ....delta.wiring import Parameters
from ....engine import Value, as_value, topological_order
from ....native import tracing
from ....native.compiler.gradient import with_training
from ....native.compiler.lowering import lowered
from ....native.compiler.matrices import Layout
from ....nn import model_file
from ....nn.layers import layer_arrays
from ....sheet.writing.document import Prose
from ....sheet.writing.markup import printable, to_simple_html, to_text
from ....support.tables import flat_items
from ....training.job import Job, refuse_computed
from .branches import guarded
from .chains import SEED, Chains, squashed
from .javascript import program

MOST_CONNECTIONS = 20_000
_RULES = {id(getattr(losses, name)): rule for name, rule in OUTPUT_RULES.items()}


class Exported:
    """`data` is for the page's scripts, and `programs` has JavaScript by name.

    Every model has "train" and "predict". One that is made of neurons also has "inspect", for the
    numbers in its formulas, and "respond", for its units' outs alone.
    """

    def __init__(self, job: Job, notation: Notation, columns: tuple[str, ...] | None) -> None:
        self.job, self.parameters, self.programs = job, Parameters(job.model), dict[str, str]()
        self.values, (X, D, *_) = self.parameters.values, job.training
        self.inputs, self.row = X.shape[1], [*X[0].tolist(), *D[0].tolist()]
        self.rule = _RULES.get(id(job.loss))
        self._check_weights()
        job.check_targets()
        nodes = topological_order(job.row_loss(job.training, 0))
        uses = sum(x in self.parameters.place for node in nodes for x in node.inputs)
        _require_small(uses)
        self.output_shape = np.shape(self._outputs(self.row))
        self._write_training()
        self._write("predict", self._predictions)
        trained = set(job.model.parameters())
        self.data: dict[str, Any] = {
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

    def _outputs(self, row: list[Any]) -> Any:
        return self.job.outputs(row[: self.inputs])

    def _predictions(self, row: list[Value]) -> list[Value]:
        outputs = [as_value(out) for out in flat_items(self._outputs(row), "the model")]
        return squashed(outputs, self.rule.squash_text if self.rule else "")

    def _write_training(self) -> None:
        job, count = self.job, self.inputs
        trace, _ = tracing.trace(
            lambda row: [job.pattern_loss(row[:count], row[count:])],
            self.row,
            [job.model, job.loss],
            self.values,
        )
        layout = Layout(trace, self.values)
        graph = with_training(lowered(trace, layout, with_scans=False), layout.trained_size)
        self.programs["train"] = program(guarded(graph, graph.node("seed", ())), layout)

    def _write(self, name: str, f: tracing.Function, **parts: slice) -> None:
        """A program for all that `f` gives, and one for each part of that."""
        layout = Layout(trace := tracing.record(f, self.row), self.values)
        graph = lowered(trace, layout, with_scans=False)
        if SEED in trace.weights:
            place = layout.places[trace.weights.index(SEED)]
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

    def _file(self, columns: tuple[str, ...] | None) -> dict[str, Any]:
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

    def _network(self, notation: Notation) -> dict[str, Any]:
        X, D, _, x_shape, _, labels = self.job.training
        X, D = X[:2].reshape(-1, *x_shape), D[:2]
        D = D if self.rule else np.zeros((len(X), math.prod(self.output_shape)))
        loss = self.job.loss if self.rule else losses.squared_error
        problem = Problem(self.job.model, for_numpy(X[[0, -1]], labels), D[[0, -1]], loss, 0, "sum")
        if not problem.is_general:
            raise ValueError("the model computes with its inputs other than through neurons")
        problem = copy.copy(problem)
        problem.X, problem.D, problem.has_rows = problem.X[:1], problem.D[:1], False
        chains = Chains(problem, notation, self._loss, is_own_loss=not self.rule)
        units = chains.network.slots - chains.network.first_unit
        self._write("inspect", chains.record, respond=slice(1, 1 + units))
        return {
            "network": _wiring(chains.names),
            "formulas": chains.formulas,
            "conventions": [
                to_simple_html(x) for x in chains.conventions() if isinstance(x, Prose)
            ],
        }

    def _loss(self, outputs: list[Value], d: list[Value]) -> Value:
        shaped = as_pattern(outputs, self.output_shape) if self.output_shape else outputs[0]
        return self.job.loss_of(shaped, d)


def _wiring(names: Names) -> dict[str, Any]:
    """The units' names by slot, their stacks in the picture, and each layer's connections."""
    network, notation = names.network, names.notation
    titles = ["" if names.is_constant(s) else names.title(s) for s in range(network.slots)]
    stacks: list[dict[str, Any]] = [{"title": "input", "slots": list(range(network.inputs))}]
    for at in sorted(range(len(network.layers)), key=network.depths.__getitem__):
        layer, family = network.layers[at], names.family_of[at]
        use = f" {to_text(names.use_of[at])}" * family.is_recurrent
        title = family.title.replace(" layer", "") + use
        if stacks[-1]["title"] != title:
            stacks.append({"title": title, "f": "max" if layer.pool else layer.f.name, "slots": []})
        stacks[-1]["slots"] += range(layer.units.start, layer.units.stop)
    return {
        "firstUnit": network.first_unit,
        "names": list(map(to_simple_html, titles)),
        "plainNames": list(map(to_text, titles)),
        "stacks": stacks,
        "layers": [
            {"first": x.units.start, "sources": x.sources.tolist(), "places": x.places.tolist()}
            for x in network.layers
        ],
        "symbols": {p: [to_simple_html(w := names.weight(p)), to_text(w)] for p in names.uses},
        "ofPattern": to_simple_html(notation.change_of("‹w›")),
        "ofBatch": to_simple_html(notation.change_of("‹w›", has_rows=True)),
    }


def _require_small(connections: int) -> None:
    if connections > MOST_CONNECTIONS:
        raise ValueError(
            f"a model of {connections:,} connections is too large for a page: the limit is "
            f"{MOST_CONNECTIONS:,}, counting each use of a weight. Train it with tg.fit(jit=True)"
        )
