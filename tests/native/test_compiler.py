"""The back end: other processors, loops, memory, threads and Ctrl-C."""

import _thread
import concurrent.futures
import gc
import math
import platform
import subprocess
import sys
import weakref

import llvmlite.binding as llvm
import numpy as np
import pytest
from helpers import random_net
from test_jit import OPTIMIZERS, Tied, assert_same, assert_same_path
from test_scans import verlet

import tinygrad_edu as tg
from tinygrad_edu import losses, nn, ops
from tinygrad_edu.native.compiler import pipeline
from tinygrad_edu.native.compiler.llvm import machine
from tinygrad_edu.native.compiler.rewriting import rewritten

HOST = machine.host()
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")


def every_op(x):
    a, b = x[0].sigmoid(), x[1] * x[1] + 0.5
    arity = {op: op.partials.__code__.co_argcount - 1 or 4 for op in ops.TABLE.values()}
    terms = [
        op(*(a, b, a * b, b)[:n]) for op, n in arity.items() if op not in (ops.take, ops.known_log)
    ]
    return tg.total(terms) + tg.take(x, tg.step(a)) + losses.log_loss(a, 0.3)


def exercise_the_back_end():
    assert_same(every_op, np.random.default_rng(0).normal(size=(19, 2)))
    tokens = np.random.default_rng(0).integers(0, 7, (23, 4))
    for optimizer, batch in zip(OPTIMIZERS, (1, 10, 3)):
        model, X, D = random_net(0, "tanh", [9, 21, 5, 1])
        assert_same_path(model, X, D, optimizer, batch_size=batch)
        options = {"loss": losses.cross_entropy, "batch_size": batch}
        assert_same_path(Tied(), tokens[:, :3], tokens[:, 3], optimizer, **options)


@on_x86
@pytest.mark.parametrize("level", ["x86-64", "x86-64-v3", "wide"])
def test_other_x86_processors(monkeypatch, level):
    if level == "wide":  # AVX-512's vectors, which LLVM splits up on a processor that lacks them
        monkeypatch.setattr(machine.Target, "width", 8)
    else:
        features = "+avx,+avx2,+fma" if level == "x86-64-v3" else ""
        monkeypatch.setattr(machine, "host", lambda: machine.Target(HOST.triple, level, features))
    exercise_the_back_end()


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "instruction"),
    [
        ("arm64-apple-macosx11.0", "apple-m1", "+neon", "fmla"),
        ("aarch64-unknown-linux-gnu", "generic", "+neon", "fmla"),
        ("x86_64-pc-windows-msvc", "x86-64-v4", "+avx,+avx512f", "zmm"),
    ],
)
def test_the_code_compiles_for_processors_that_cannot_run_here(
    monkeypatch, triple, cpu, features, instruction
):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target, texts = machine.Target(triple, cpu, features), []

    class Compiled(Exception):
        pass

    def compile_only(modules, target):
        for text in modules:
            (module := llvm.parse_assembly(text)).verify()
            texts.append(target.machine(1).emit_assembly(module))
        raise Compiled

    monkeypatch.setattr(machine, "host", lambda: target)
    monkeypatch.setattr(machine, "Code", compile_only)
    model, X, D = random_net(0, "tanh", [9, 21, 5, 1])
    for work in (
        lambda: tg.jit(every_op).value_and_grad([1, 2]),
        lambda: tg.jit(every_op).value_and_grad(np.ones((40, 2))),
        lambda: tg.fit(model, X, D, jit=True),
        lambda: tg.fit(model, X, D, batch_size=1, jit=True),
    ):
        with pytest.raises(Compiled):
            work()
    assert instruction in "".join(texts)


def swing(x, steps):
    angle, speed, miss = x[2], 0.0, 0.0
    for step in range(steps):
        speed = speed - 0.01 * (x[0] * tg.sin(angle) + x[1] * speed)
        angle = angle + 0.01 * speed
        miss = miss + (angle - 0.5 / (1 + step)) ** 2 if step % 7 else miss
    return miss


def test_a_long_simulation_is_rolled_into_loops(no_replay):
    assert_same(lambda x: swing(x, 300), [[9.8, 0.2, 1.0], [5, 0, 2.5], [1, 1, -4]])
    tapes = [tg.jit(lambda x, n=n: swing(x, n)).tape([1, 1, 1], True) for n in (700, 2800)]
    assert len(tapes[1].llvm) < 1.1 * len(tapes[0].llvm)


@pytest.mark.parametrize("seed", range(12))
def test_irregular_graphs_with_repeats_in_them(no_replay, seed):
    choose = np.random.default_rng(seed)
    moves = [lambda a, b: tg.tanh(a * b), lambda a, b: a - b / 2, tg.maximum, lambda a, b: a.sin()]
    blocks = [
        (choose.integers(0, 9, (choose.integers(1, 4), 3)), choose.integers(1, 30))
        for _ in range(12)
    ]

    def f(x):
        nodes = list(x)
        for body, count in blocks:
            for which, i, j in np.tile(body, (count, 1)):
                nodes.append(moves[which % 4](nodes[-1 - i], nodes[-1 - j] + nodes[i]))
        return tg.total(nodes[::3])

    assert_same(f, choose.normal(size=(5, 9)))


def test_a_users_op_with_an_if_is_native_and_one_with_a_loop_is_called(no_replay):
    def halved(x):
        while x > 1:
            x /= 2
        return x

    elu = tg.Op(
        "elu", lambda x: x if x > 0 else math.exp(x) - 1, lambda o, x: (1 if x > 0 else o + 1,)
    )
    loop = tg.Op("halved", halved, lambda out, x: (out / x,))
    for op, is_called in ((elu, False), (loop, True)):
        assert_same(lambda x, op=op: op(x[0]), [[-2.0], [0.5], [1e9]])
        assert ("call halved" in str(tg.jit(op).tape(1.0))) == is_called


def test_a_users_rule_may_be_deeper_than_pythons_stack(no_replay):
    def slope_by_newton(out, x):
        root = x
        for _ in range(sys.getrecursionlimit()):
            root = 0.5 * (root + x / root)
        return (0.5 / root,)

    fast = tg.jit(tg.Op("root", math.sqrt, slope_by_newton))
    assert fast.value_and_grad(4.0) == (2.0, 0.25)


@pytest.fixture
def new_pass(monkeypatch):
    def x_plus_x(graph, node, inputs):
        if node.kind is ops.mul and inputs[1].number == 2:
            return graph.apply(ops.add, inputs[0], inputs[0])
        return None

    passes = [lambda graph: rewritten(graph, x_plus_x), *pipeline.OPTIMIZATIONS]
    monkeypatch.setattr(pipeline, "OPTIMIZATIONS", passes)


def test_a_new_pass_sees_the_backward_pass_too(new_pass, no_replay):
    fast = tg.jit(lambda x: tg.sin(x * 2))
    assert "mul" not in str(fast.tape(0.5, gradient=True))
    assert fast.value_and_grad(0.5) == pytest.approx((math.sin(1), 2 * math.cos(1)))
    assert_same(lambda x: verlet([x[0] * 2, x[1] * 2], 100), [[1, 9.8]])  # it has two scans


def test_a_new_pass_keeps_the_side_effects_of_training(new_pass):
    assert_same_path(*random_net(0, "tanh", [9, 5, 1]), OPTIMIZERS[0])


def test_exact_values_stay_exact(no_replay):
    for f, x, exact in (
        (tg.exp, 0, 1),
        (tg.log, 1, 0),
        (tg.tanh, 30, 1),
        (tg.sin, 1e-200, 1e-200),
        (tg.sigmoid, 0, 0.5),
    ):
        assert tg.jit(f)(x) == exact and tg.jit(lambda v, f=f: f(v[0]))([[x]] * 9)[-1] == exact
    assert tg.jit(lambda x: tg.step(x[0] * x[1] - x[2]))([0.1, 0.7, 0.1 * 0.7]) == 0


def test_compiled_code_is_freed_with_its_function_but_for_the_latest_few(monkeypatch):
    engines, create = [], llvm.create_mcjit_compiler
    monkeypatch.setattr(
        llvm, "create_mcjit_compiler", lambda *x: engines.append(create(*x)) or engines[-1]
    )
    machine.Code.cache_clear()
    for _ in range(2):  # the second finds the code of the first
        tg.fit(nn.MLP(1, [2, 1]), [0, 1], [1, 0], epochs=2, validation=([2], [1]), jit=True)
    fast = tg.jit(lambda x: x[0].exp())
    tape = weakref.ref(fast.tape([1.0]))
    for count in range(2, 10):
        tg.jit(tg.total)([1.0] * count)
    gc.collect()
    assert [engine.closed for engine in engines] == [True, True] + [False] * 9
    del fast
    gc.collect()
    assert tape() is None and engines[2].closed


def test_threads_compile_and_share_functions():
    shared = tg.jit(lambda x: x[0] * x[1].tanh())

    def work(k):
        own = tg.jit(lambda x: k * x[0])
        return [own([1.0]) + shared([float(k), 100.0]) for _ in range(200)]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[2 * k] * 200 for k in range(8)]


def test_ctrl_c_is_heard_in_a_users_op_and_between_modules(monkeypatch):
    def interrupted(x):
        if float(x) > 1:
            raise KeyboardInterrupt
        return x

    fast = tg.jit(tg.Op("mine", interrupted, lambda out, x: (1,)))
    assert fast(1.0) == 1
    with pytest.raises(KeyboardInterrupt):
        fast(2.0)
    parse, parsed = llvm.parse_assembly, []
    monkeypatch.setattr(machine, "_LINES_AT_ONCE", 10)
    monkeypatch.setattr(
        llvm,
        "parse_assembly",
        lambda *x: (parsed.append(1), len(parsed) == 3 and _thread.interrupt_main(), parse(*x))[-1],
    )
    fast = tg.jit(lambda x: swing(x, 100))
    with pytest.raises(KeyboardInterrupt):
        fast.value_and_grad([1, 1, 1])
    assert len(parsed) == 3 and gc.isenabled()
    assert fast([1, 1, 1]) == pytest.approx(swing([1, 1, 1], 100))


def test_the_front_half_needs_no_llvmlite():
    code = """import sys; sys.modules['llvmlite'] = None
from tinygrad_edu.native.compiler import gradient, listing, pipeline
from tinygrad_edu.native import tracing
trace = tracing.record(lambda x: [x[0].sin()], [1.0])
graph = pipeline.Pipeline(trace).graph
print(*listing.listing(gradient.with_gradients(graph, graph.inputs)))"""
    assert b"cos x0" in subprocess.check_output([sys.executable, "-c", code])


def test_a_wide_model_of_the_usual_layers_needs_few_kernels():
    model = nn.Sequential(nn.Conv2d(1, 4, 3, seed=0), nn.Flatten(), nn.Layer(144, 1, "linear"))
    tape = tg.jit(lambda x: model(np.reshape(x, (1, 8, 8)))).tape(np.ones(64), gradient=True)
    assert tape.llvm.count("define") < 25


@pytest.mark.parametrize(("f", "exact"), [(tg.sin, math.sin), (tg.cos, math.cos)])
def test_the_short_cuts_for_one_small_angle_are_right_to_a_few_bits(f, exact, no_replay):
    fast, angles = tg.jit(f), np.linspace(-2, 2, 2001).tolist()
    assert list(map(fast, angles)) == pytest.approx(list(map(exact, angles)), rel=1e-15, abs=0)
