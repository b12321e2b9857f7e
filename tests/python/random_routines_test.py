"""The tuned routines agree with NumPy at random sizes and layouts.

The sizes sit at and beside powers of two, up to thousands, where routines change their blocking.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

SIZES = [1, 1, 2, 3, 4, 7, 16, 17, 32, 64, 65, 128, 256, 512, 1024, 1025, 2048, 4096, 8192]
FLOATS = [jnp.float32, jnp.bfloat16, jnp.float16]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def units(rng, shape):
    """Values of -1, 0 and 1, whose products and sums are exact in any order."""
    return rng.integers(-1, 2, shape, dtype=np.int8).astype("f4")


def shape_between(rng, least, most, ranks, sizes=SIZES):
    while True:
        shape = [pick(rng, sizes) for _ in range(pick(rng, ranks))]
        if least < math.prod(shape) < most:
            return shape


def choose_einsum(rng):
    """Beside m, n and k, there may be a batch b, a second sum j and more columns l."""
    while True:
        size = {name: pick(rng, SIZES) for name in "bjlmnk" if name in "mnk" or rng.random() < 0.35}
        terms = [
            [name for name in rng.permutation(list(names)) if name in size]
            for names in ("bmkj", "bnkjl", "bmnl")
        ]
        shapes = [[size[name] for name in term] for term in terms]
        if 1e5 < math.prod(size.values()) < 2e8 and max(map(math.prod, shapes)) < 1.1e6:
            return "{},{}->{}".format(*map("".join, terms)), shapes


def product(rng):
    spec, shapes = choose_einsum(rng)
    lhs, rhs, addend = (units(rng, shape) for shape in shapes)
    axis = rng.integers(addend.ndim)
    bias = units(rng, [size if at == axis else 1 for at, size in enumerate(addend.shape)])
    epilogue = pick(
        rng, [lambda y, b, a: y, lambda y, b, a: (y + b).clip(0), lambda *all: sum(all)]
    )

    def function(lhs, rhs, *others):
        return epilogue(jnp.einsum(spec, lhs, rhs, preferred_element_type="f4"), *others)

    dtype = pick(rng, FLOATS)
    actual = jax.jit(function)(lhs.astype(dtype), rhs.astype(dtype), bias, addend)
    expected = epilogue(np.einsum(spec, lhs, rhs, optimize=True), bias, addend)
    np.testing.assert_array_equal(actual, expected, f"{spec} {shapes} {dtype}")


def choose_convolution(rng):
    """The shapes of an image and a filter, with channels before pixels."""
    while True:
        groups = pick(rng, [1, 1, 1, 2, 512, 1024])
        inputs, outputs = (pick(rng, SIZES if groups <= 2 else [1, 2]) for _ in range(2))
        rows, columns = (pick(rng, [5, 7, 9, 14, 16, 17, 32, 65, 256]) for _ in range(2))
        image = (pick(rng, SIZES[:9]), groups * inputs, rows, columns)
        taps = (groups * outputs, inputs, pick(rng, [1, 2, 3, 5]), pick(rng, [1, 3, 3, 4]))
        pixels = image[0] * rows * columns
        largest = max(math.prod(image), math.prod(taps), pixels * taps[0])
        if 1e5 < pixels * math.prod(taps) < 1e8 and largest < 1e6:
            return image, taps


def convolve_in_numpy(image, taps, stride, padding, dilation):
    batch, channels, *pixels = image.shape
    spread = np.zeros((batch, channels, *((size - 1) * dilation + 1 for size in pixels)), "f4")
    spread[:, :, ::dilation, ::dilation] = image
    padded = np.pad(spread, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, taps.shape[2:], (2, 3))
    windows = windows[:, :, ::stride, ::stride]

    inputs = taps.shape[1]
    groups = channels // inputs
    sums = sum(
        taps[..., i, j].reshape(groups, -1, inputs)
        @ windows[..., i, j].reshape(batch, groups, inputs, -1)
        for i, j in np.ndindex(taps.shape[2:])
    )
    return sums.reshape(batch, -1, *windows.shape[2:4])


def convolution(rng):
    image, taps = (units(rng, shape) for shape in choose_convolution(rng))
    stride, padding, dilation = pick(rng, [1, 1, 2]), rng.integers(3), pick(rng, [1, 1, 1, 2])
    orders = (
        pick(rng, ["NCHW", "NHWC", "CHWN"]),
        pick(rng, ["OIHW", "HWIO", "IOHW", "OHWI"]),
        pick(rng, ["NCHW", "NHWC", "HWNC"]),
    )

    def function(lhs, rhs):
        return lax.conv_general_dilated(
            lhs,
            rhs,
            (stride, stride),
            [(padding, padding)] * 2,
            (dilation, dilation),
            dimension_numbers=orders,
            feature_group_count=image.shape[1] // taps.shape[1],
            preferred_element_type="f4",
        )

    dtype = pick(rng, FLOATS)
    lhs = np.einsum(f"NCHW->{orders[0]}", image).astype(dtype, order="C")
    rhs = np.einsum(f"OIHW->{orders[1]}", taps).astype(dtype, order="C")
    expected = convolve_in_numpy(image, taps, stride, padding, dilation)
    np.testing.assert_array_equal(
        jax.jit(function)(lhs, rhs),
        np.einsum(f"NCHW->{orders[2]}", expected),
        f"{image.shape} {taps.shape} {orders} {dtype}",
    )


def transpose(rng):
    shape = shape_between(rng, 1e4, 1e6, [2, 3, 4])
    x = rng.integers(0, 200, shape, "u1").astype(pick(rng, ["u1", "i2", "f4", "c8"]))
    order = rng.permutation(x.ndim)
    np.testing.assert_array_equal(jax.jit(lambda x: x.transpose(order))(x), x.transpose(order))


def transform(rng):
    with_large_primes = [*SIZES, 97, 202, 4098, 6000, 9409, 32769, 65536]
    shape = shape_between(rng, 1e3, 2e5, [1, 2, 3, 4], with_large_primes)
    axes = tuple(range(-rng.integers(1, min(3, len(shape)) + 1), 0))
    name = pick(rng, ["fftn", "ifftn", "rfftn", "irfftn"])
    x = units(rng, shape) if name == "rfftn" else units(rng, shape) + 1j * units(rng, shape)
    lengths = [shape[axis] for axis in axes]
    if name == "irfftn":
        lengths[-1] = max(1, 2 * shape[-1] - pick(rng, [1, 2]))

    actual = jax.jit(lambda x: getattr(jnp.fft, name)(x, lengths, axes))(x)
    expected = getattr(np.fft, name)(x.astype(np.promote_types(x.dtype, "f8")), lengths, axes)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * np.abs(expected).max())


def sort(rng):
    length = pick(rng, [*SIZES, 32767, 32768, 32769, 70000])
    spread = pick(rng, [3, 2000])  # with many ties, or few
    x = rng.integers(-spread, spread, (pick(rng, [1, 3]), length))
    x = x.astype(pick(rng, ["f4", "i4", "i2", "f2"]))
    count = min(length, pick(rng, [*SIZES, 20000]))

    ordered, rising, (_, largest) = jax.jit(
        lambda x: (jnp.sort(x), jnp.argsort(x), lax.top_k(x, count))
    )(x)
    x = x.astype("i4")  # NumPy's own sort of f16 is wrong on some CPUs with AVX-512
    np.testing.assert_array_equal(ordered, np.sort(x))
    np.testing.assert_array_equal(rising, np.argsort(x, stable=True))
    np.testing.assert_array_equal(largest, np.argsort(-x, stable=True)[:, :count])


@pytest.mark.parametrize(
    "seeds", [range(10), pytest.param(range(10, 150), marks=pytest.mark.slow)], ids=str
)
@pytest.mark.parametrize("case", [product, convolution, transpose, transform, sort])
def test_a_routine_agrees_with_numpy(case, seeds):
    for seed in seeds:
        case(np.random.default_rng(seed))
