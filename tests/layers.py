"""Layers as a student would write them. `slip` makes a wrong one, by changing the source."""

import inspect
import linecache

import numpy as np


def slip(function, old, new):
    source = inspect.getsource(function)
    assert old in source
    source = source.replace(old, new)
    name = f"<slip {len(linecache.cache)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    names = dict(globals())
    exec(compile(source, name, "exec"), names)
    return names[function.__name__]


def affine_forward(x, w, b):
    return x.reshape(len(x), -1) @ w + b, (x, w)


def affine_backward(dout, cache):
    x, w = cache
    dx = (dout @ w.T).reshape(x.shape)
    dw = x.reshape(len(x), -1).T @ dout
    db = dout.sum(axis=0)
    return dx, dw, db


def columns_forward(A, W, b):
    return W @ A + b, (A, W)


def columns_backward(dZ, cache):
    A, W = cache
    dW, db = dZ @ A.T, dZ.sum(axis=1, keepdims=True)
    return W.T @ dZ, dW, db


def relu_forward(x):
    return np.maximum(x, 0), x


def relu_backward(dout, x):
    return dout * (x > 0)


def sigmoid_forward(x):
    s = 1 / (1 + np.exp(-x))
    return s, s


def sigmoid_backward(dout, s):
    return dout * s * (1 - s)


def swish_forward(x):
    s = 1 / (1 + np.exp(-x))
    return x * s, (x, s)


def swish_backward(dout, cache):
    x, s = cache
    dx = dout * s
    dx += dout * x * s * (1 - s)
    return dx


def softmax_forward(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    p = e / e.sum(axis=-1, keepdims=True)
    return p, p


def softmax_backward(dout, p):
    return p * (dout - (dout * p).sum(axis=-1, keepdims=True))


def loss_forward(scores, y):
    p, _ = softmax_forward(scores)
    return -np.log(p[np.arange(len(y)), y]).mean(), (p, y)


def loss_backward(dout, cache):
    p, y = cache
    p[np.arange(len(y)), y] -= 1
    return dout * p / len(y)


def norm_forward(x, gamma, beta, settings):
    axis = settings["axis"]
    mean, var = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
    settings["running_mean"] = 0.9 * settings.get("running_mean", 0) + 0.1 * mean
    x_hat = (x - mean) / np.sqrt(var + 1e-5)
    return gamma * x_hat + beta, (x_hat, var, gamma, axis)


def norm_backward(dout, cache):
    x_hat, var, gamma, axis = cache
    n = x_hat.shape[axis]
    g = dout * gamma
    by_mean = g.sum(axis, keepdims=True) / n
    by_var = x_hat * (g * x_hat).sum(axis, keepdims=True) / n
    dx = (g - by_mean - by_var) / np.sqrt(var + 1e-5)
    return dx, (dout * x_hat).sum(0), dout.sum(0)


def conv_forward(x, w, b, conv_param):
    stride, pad = conv_param["stride"], conv_param["pad"]
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    size = w.shape[2]
    height, width = ((n - size) // stride + 1 for n in padded.shape[2:])
    out = np.zeros((len(x), len(w), height, width))
    for n in range(len(x)):
        for f in range(len(w)):
            for i in range(height):
                for j in range(width):
                    top, left = i * stride, j * stride
                    window = padded[n, :, top : top + size, left : left + size]
                    out[n, f, i, j] = np.sum(window * w[f]) + b[f]
    return out, (x, padded, w, stride, pad)


def conv_backward(dout, cache):
    x, padded, w, stride, pad = cache
    size = w.shape[2]
    dpadded, dw = np.zeros_like(padded), np.zeros_like(w)
    for n in range(len(x)):
        for f in range(len(w)):
            for i in range(dout.shape[2]):
                for j in range(dout.shape[3]):
                    rows = slice(i * stride, i * stride + size)
                    columns = slice(j * stride, j * stride + size)
                    dpadded[n, :, rows, columns] += w[f] * dout[n, f, i, j]
                    dw[f] += padded[n, :, rows, columns] * dout[n, f, i, j]
    dx = dpadded[:, :, pad : pad + x.shape[2], pad : pad + x.shape[3]]
    return dx, dw, dout.sum(axis=(0, 2, 3))


def pool_forward(x, size, stride):
    out = np.zeros((*x.shape[:2], *((n - size) // stride + 1 for n in x.shape[2:])))
    for n, c, i, j in np.ndindex(out.shape):
        top, left = i * stride, j * stride
        out[n, c, i, j] = np.max(x[n, c, top : top + size, left : left + size])
    return out, (x, size, stride)


def pool_backward(dout, cache):
    x, size, stride = cache
    dx = np.zeros_like(x)
    for n, c, i, j in np.ndindex(dout.shape):
        at = n, c, slice(i * stride, i * stride + size), slice(j * stride, j * stride + size)
        dx[at] += (x[at] == x[at].max()) * dout[n, c, i, j]
    return dx


def embedding_forward(words, W):
    return W[words], (words, W)


def embedding_backward(dout, cache):
    words, W = cache
    dW = np.zeros_like(W)
    np.add.at(dW, words, dout)
    return dW


def rnn_forward(x, h, Wx, Wh, b):
    next_h = np.tanh(x @ Wx + h @ Wh + b)
    return next_h, (x, h, Wx, Wh, next_h)


def rnn_backward(dnext_h, cache):
    x, h, Wx, Wh, next_h = cache
    da = dnext_h * (1 - next_h**2)
    return da @ Wx.T, da @ Wh.T, x.T @ da, h.T @ da, da.sum(0)


def lstm_forward(x, h, c, Wx, Wh, b):
    a = np.split(x @ Wx + h @ Wh + b, 4, axis=1)
    i, f, o = (1 / (1 + np.exp(-part)) for part in a[:3])
    g = np.tanh(a[3])
    next_c = f * c + i * g
    return o * np.tanh(next_c), next_c, (x, h, c, Wx, Wh, i, f, o, g, np.tanh(next_c))


def lstm_backward(dnext_h, dnext_c, cache):
    x, h, c, Wx, Wh, i, f, o, g, t = cache
    dnext_c += dnext_h * o * (1 - t**2)
    di, df, do = dnext_c * g * i * (1 - i), dnext_c * c * f * (1 - f), dnext_h * t * o * (1 - o)
    da = np.hstack([di, df, do, dnext_c * i * (1 - g**2)])
    return da @ Wx.T, da @ Wh.T, dnext_c * f, x.T @ da, h.T @ da, da.sum(0)


def attention_forward(q, k, v, mask):
    p, _ = softmax_forward(q @ k.T / np.sqrt(q.shape[1]) + mask)
    return p @ v, (q, k, v, p)


def attention_backward(dout, cache):
    q, k, v, p = cache
    ds = softmax_backward(dout @ v.T, p) / np.sqrt(q.shape[1])
    return ds @ k, ds.T @ q, p.T @ dout


def examples(seed=0):
    """For each layer: its two passes, and inputs."""
    rng = np.random.default_rng(seed)

    def normal(*shapes):
        return [rng.normal(size=shape) for shape in shapes]

    x, gamma, beta = normal((6, 5), 5, 5)
    causal = np.triu(np.full((4, 4), -np.inf), 1)
    conv = [*normal((1, 2, 5, 5), (2, 2, 3, 3), 2), {"stride": 2, "pad": 1}]
    return {
        "affine": (affine_forward, affine_backward, *normal((4, 2, 3), (6, 5), 5)),
        "square": (affine_forward, affine_backward, *normal((4, 3), (3, 3), 3)),
        "columns": (columns_forward, columns_backward, *normal((3, 5), (2, 3), (2, 1))),
        "relu": (relu_forward, relu_backward, x),
        "sigmoid": (sigmoid_forward, sigmoid_backward, x),
        "swish": (swish_forward, swish_backward, x),
        "softmax": (softmax_forward, softmax_backward, x),
        "loss": (loss_forward, loss_backward, x, rng.integers(5, size=6)),
        "batchnorm": (norm_forward, norm_backward, 5 * x + 12, gamma, beta, {"axis": 0}),
        "layernorm": (norm_forward, norm_backward, x, gamma, beta, {"axis": 1}),
        "conv": (conv_forward, conv_backward, *conv),
        "pool": (pool_forward, pool_backward, *normal((1, 2, 5, 5)), 3, 1),
        "embedding": (embedding_forward, embedding_backward, np.array([[0, 3, 1], [3, 3, 2]]), x),
        "rnn": (rnn_forward, rnn_backward, *normal((2, 3), (2, 4), (3, 4), (4, 4), 4)),
        "lstm": (lstm_forward, lstm_backward, *normal((2, 3), (2, 2), (2, 2), (3, 8), (2, 8), 8)),
        "attention": (
            attention_forward,
            attention_backward,
            *normal((4, 3), (4, 3), (4, 2)),
            causal,
        ),
    }


# The layer, a change to its backward pass, the causes, and the inputs at fault.
SLIPS = [
    ("affine", ".reshape(x.shape)", "", ["wrong_shape"], [0]),
    ("affine", "dout.sum(axis=0)", "dout", ["wrong_shape"], [2]),
    ("affine", "dx, dw, db\n", "dx, dw\n", ["wrong_shape"], [2]),
    ("affine", "dx, dw, db\n", "dx, None, db\n", ["wrong_shape"], [1]),
    ("affine", "dx, dw, db\n", "dx, dw.T, db\n", ["transposed"], [1]),
    ("affine", "dout.sum(", "dout.mean(", ["batch_scale"], [2]),
    ("affine", "dout.sum(", "-dout.mean(", ["sign", "batch_scale"], [2]),
    ("affine", "dout.sum(axis=0)", "dout[-1]", ["overwritten_gradient"], [2]),
    ("affine", "w.T", "w", ["crash"], []),
    ("square", "w.T", "w", ["transposed"], [0]),
    ("square", "dx, dw, db\n", "dx, dw.T, db\n", ["transposed"], [1]),
    ("columns", ", keepdims=True", "", ["wrong_shape"], [2]),
    ("columns", "dZ, dW, db", "dZ, dW / 5, db / 5", ["batch_scale"], [1, 2]),
    ("relu", "dout * (x > 0)", "1.0 * (x > 0)", ["missing_chain"], [0]),
    ("relu", "(x > 0)", "(dout > 0)", [], [0]),
    ("relu", "dout * (x > 0)", "np.maximum(dout, 0) * (x > 0)", [], [0]),
    ("relu", "dout * (x > 0)", "dout", [], [0]),
    ("relu", "(x > 0)", "(x < 0)", [], [0]),
    ("sigmoid", "(1 - s)", "(s - 1)", ["sign"], [0]),
    ("sigmoid", "(1 - s)", "(1 - s) * 0.3", ["scaled"], [0]),
    ("sigmoid", "(1 - s)", "(1 + s)", [], [0]),
    ("swish", "dx +=", "dx =", ["overwritten_gradient"], [0]),
    ("softmax", "(dout * p).sum(axis=-1, keepdims=True)", "dout * p", ["diagonal_only"], [0]),
    ("loss", " / len(y)", "", ["batch_scale"], [0]),
    ("loss", "dout * p", "p", ["missing_chain"], [0]),
    ("batchnorm", " - by_mean - by_var", "", ["diagonal_only"], [0]),
    ("batchnorm", " - by_var", "", [], [0]),
    ("batchnorm", "var + 1e-5", "var", [], [0]),
    ("batchnorm", "shape[axis]", "shape[axis] - 1", [], [0]),
    ("layernorm", " - by_mean - by_var", "", ["diagonal_only"], [0]),
    ("layernorm", "(g - by_mean - by_var) / np.sqrt(var + 1e-5)", "g", [], [0]),
    ("conv", "columns] +=", "columns] =", ["overwritten_gradient"], [0]),
    ("conv", "dw[f] +=", "dw[f] =", ["overwritten_gradient"], [1]),
    ("conv", "range(dout.shape[3])", "range(dout.shape[3] - 1)", [], [0, 1]),
    ("conv", "+= w[f]", "+= w[f, :, ::-1, ::-1]", [], [0]),
    ("pool", "+=", "=", ["overwritten_gradient"], [0]),
    ("pool", ".max()", ".min()", [], [0]),
    ("embedding", "np.add.at(dW, words, dout)", "dW[words] = dout", ["overwritten_gradient"], [1]),
    ("embedding", "np.add.at(dW, words, dout)", "dW[words] += dout", ["overwritten_gradient"], [1]),
    ("rnn", "Wh.T", "Wh", ["transposed"], [1]),
    ("rnn", "next_h**2", "next_h", [], [0, 1, 2, 3, 4]),
    ("lstm", "dnext_c +=", "dnext_c =", ["overwritten_gradient"], [0, 1, 2, 3, 4, 5]),
    ("attention", " / np.sqrt(q.shape[1])", "", ["scaled"], [0, 1]),
]
