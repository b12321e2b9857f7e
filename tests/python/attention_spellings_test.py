"""Attention that the compiler finds in ordinary programs, against XLA:CPU."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from attention_test import TOLERANCES, tensors, with_gradients
from jax import lax

from plait.jax import attention

T, H = 256, 16
POSITIONS = np.arange(T)
LENGTHS = np.array([T, 70], "i4")
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Checks a function against XLA:CPU, NaNs and all, and returns its attention thunks."""

    def run(function, *inputs):
        with monkeypatch.context() as patch:
            patch.setenv("PLAIT_DUMP", str(tmp_path))
            compiled = jax.jit(function).lower(*inputs).compile()
        expected = jax.jit(function)(*jax.device_put(inputs, jax.devices("cpu")[0]))
        for x, y in zip(*map(jax.tree.leaves, (compiled(*inputs), expected)), strict=True):
            tolerance = 2 * TOLERANCES[inputs[0].dtype.name]
            wanted = np.asarray(y, "f8")
            size = np.abs(wanted).max(initial=1, where=np.isfinite(wanted))
            np.testing.assert_allclose(np.asarray(x, "f8"), wanted, rtol=0, atol=tolerance * size)
        thunks = "".join(file.read_text() for file in sorted(tmp_path.glob("*/*-thunks.txt")))
        return re.findall(r"attention (\w+ .*) fingerprint", thunks)

    return run


def scores_of(q, k):
    return jnp.einsum("bthd,bshd->bhts", q, k)


def mix(weights, v):
    return jnp.einsum("bhts,bshd->bthd", weights, v)


def causal(length=T):
    return jnp.tril(jnp.ones((length, length), bool))


def by_hand(q, k, v, fill=-jnp.inf):
    scores = scores_of(q, k) / jnp.sqrt(q.shape[-1])
    return mix(jax.nn.softmax(jnp.where(causal(q.shape[1]), scores, fill)), v)


def from_the_library(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def with_every_option(q, k, v):
    lengths = {"query_seq_lengths": LENGTHS[::-1], "key_value_seq_lengths": LENGTHS}
    k, v = k[:, :, :2], v[:, :, :2]
    return jax.nn.dot_product_attention(q, k, v, local_window_size=(20, 3), **lengths)


def scaled_first_with_masks_of_floats(q, k, v):
    """As Flax does."""
    at = jnp.broadcast_to(jnp.arange(T), (2, T))
    ordered = jnp.greater_equal(at[..., None], at[..., None, :])[:, None].astype("f4")
    real = (q[:, :, 0, 0] > -1).astype("f4")
    mask = jnp.logical_and(ordered, (real[..., None] * real[..., None, :])[:, None]).astype("f4")
    scores = jnp.einsum("...qhd,...khd->...hqk", q / jnp.sqrt(H).astype(q.dtype), k)
    weights = jax.nn.softmax(jnp.where(mask, scores, jnp.finfo(q.dtype).min)).astype(q.dtype)
    return jnp.einsum("...hqk,...khd->...qhd", weights, v)


def one_head_under_vmap(q, k, v):
    """As Equinox does."""

    def head(q, k, v):
        scores = jnp.where(causal(), jnp.einsum("sd,Sd->sS", q / H**0.5, k), jnp.finfo(q.dtype).min)
        return jnp.einsum("sS,Sd->sd", jax.nn.softmax(scores.astype("f4")).astype(q.dtype), v)

    return jax.vmap(jax.vmap(head, 1, 1))(q, k, v)


def heads_first_with_its_own_softmax(q, k, v):
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    scores = jnp.where(jnp.tril(jnp.ones((T, T))) == 0, -1e9, q @ k.mT * H**-0.5)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    return (weights * (1 / weights.sum(-1, keepdims=True)) @ v).swapaxes(1, 2)


def with_an_added_mask(q, k, v):
    return mix(jax.nn.softmax(scores_of(q, k) * 0.2 + (1 - jnp.tri(T, k=2)) * -1e10), v)


def masked_before_scaling_with_keys_first(q, k, v):
    scores = jnp.where(np.tri(T, dtype=bool).T, jnp.einsum("bshd,bthd->bhst", k, q), -1e30) / 6
    return jnp.einsum("bhst,bshd->bthd", jax.nn.softmax(scores, axis=2), v)


def with_a_band_in_a_constant(q, k, v):
    band = np.tri(T, k=4) - np.tri(T, k=-10)
    return mix(jax.nn.softmax(scores_of(q, k) * 0.2 + np.where(band, 0, -np.inf).astype("f4")), v)


def with_repeated_keys_and_a_slice_of_a_mask(q, k, v):
    k, v = (jnp.repeat(x[:, :, :2], 2, axis=2) for x in (k, v))
    bias = jnp.where(causal(1024)[None, None, 5 : T + 5, 2 : T + 2], 0, jnp.finfo("f4").min)
    return mix(jax.nn.softmax(scores_of(q, k) * 0.2 + bias), v)


def grouped_by_reshaping(q, k, v):
    k, v = k[:, :, :2], v[:, :, :2]
    scores = jnp.einsum("btkgd,bskd->btkgs", q.reshape(2, T, 2, 2, H) * 0.2, k).reshape(2, T, 4, T)
    weights = jax.nn.softmax(jnp.where(causal()[:, None], scores, -2e38)).reshape(2, T, 2, 2, T)
    return jnp.einsum("btkgs,bskd->btkgd", weights, v).reshape(q.shape)


def with_a_learned_bias(q, k, v):
    bias = q[0, :, :, :1].transpose(1, 0, 2) * k[0, :, 0, 0]
    return mix(jax.nn.softmax(jnp.where(causal(), (scores_of(q, k) + bias) * 0.2, -1e30)), v)


def with_the_softmaxs_own_derivative(q, k, v):
    with jax.softmax_custom_jvp(True):
        return by_hand(q, k, v)


def under_remat(q, k, v):
    return jax.checkpoint(by_hand)(q, k, v)


def in_a_scan_under_remat(q, k, v):
    return lax.scan(jax.checkpoint(lambda x, _: (by_hand(x, k, v), None)), q, length=2)[0]


@pytest.mark.usefixtures("embedded_constants")
@pytest.mark.parametrize(
    ("spelling", "dtype", "rules"),
    [
        (by_hand, "f4", "highest=0"),
        slow(from_the_library, jnp.bfloat16, "highest=0"),
        (with_every_option, "f4", "lowest=-20 highest=3 query_lengths key_lengths"),
        (scaled_first_with_masks_of_floats, "f4", "highest=0 mask"),
        (heads_first_with_its_own_softmax, "f4", "highest=0"),
        slow(with_an_added_mask, "f4", "highest=2"),
        (with_a_learned_bias, "f4", "highest=0 bias"),
        slow(in_a_scan_under_remat, "f4", "highest=0"),
        slow(from_the_library, "f4", "highest=0"),
        slow(scaled_first_with_masks_of_floats, jnp.bfloat16, "highest=0 mask"),
        slow(one_head_under_vmap, "f2", "highest=0"),
        slow(masked_before_scaling_with_keys_first, "f4", "highest=0"),
        slow(with_a_band_in_a_constant, "f4", "lowest=-9 highest=4"),
        slow(grouped_by_reshaping, "f4", "highest=0"),
        slow(with_the_softmaxs_own_derivative, "f4", "highest=0"),
        slow(with_repeated_keys_and_a_slice_of_a_mask, "f4", "highest=3"),
        slow(under_remat, "f4", "highest=0"),
    ],
)
def test_spellings(spelling, dtype, rules, compare):
    q, k, v, given = tensors(0, 2, T, T, 4, 4, H, dtype=dtype)
    thunks = compare(functools.partial(with_gradients, spelling), given, q, k, v)
    assert thunks[0].startswith("forward")
    assert thunks[0].endswith(f"width={H} {rules}")
    assert thunks[-1].startswith("backward")


def random_spelling(seed):
    """Attention with its axes in any order, and a mask made of random comparisons."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def order(letters):
        return "".join(rng.permutation(list(letters)))

    sizes = {
        "b": pick(1, 2),
        "h": 2,
        "g": pick(1, 2),
        "t": 128,
        "s": pick(128, 150),
        "d": 2,
        "w": pick(2, 3),
    }
    q, k, v, out = map(order, ("bhgtd", pick("bhsd", "hsd"), pick("bhsw", "bsw"), "bhgtw"))
    first, second, biased = order("bhgts"), order("bhgts"), rng.random(5) < 0.5
    shapes = [[sizes[axis] for axis in axes] for axes in (out, q, k, v)]
    shapes.append(
        [sizes[axis] if varies else 1 for axis, varies in zip(first, biased, strict=True)]
    )
    shift, length, fill = (
        int(rng.integers(-20, 20)),
        rng.integers(-2, 160, sizes["b"]),
        pick(-1e30, -1e9),
    )
    conditions = [
        pick(
            lambda t, s, _: t + shift >= s,
            lambda t, s, _: ~(s - t > shift),
            lambda t, s, _: t - s < shift,
        ),
        pick(
            lambda t, s, n: s < n,
            lambda t, s, n: n >= t + 3,
            lambda t, s, n: s - 1 >= n,
            lambda t, s, n: (t > 5) | (s < n),
            lambda t, s, n: abs(t - s) < 30,
            lambda t, s, n: t <= s + 40,
            lambda t, s, n: ~(n - t < 0),
        ),
    ]
    hide = pick(
        lambda m, x: jnp.where(m, x, fill),
        lambda m, x: jnp.where(~m, fill, x),
        lambda m, x: x - 1e30 * ~m,
    )
    has_bias, arange = pick(False, True), pick(np.arange, jnp.arange)

    def along(axis, x):
        return jnp.reshape(x, [-1 if each == axis else 1 for each in second])

    def attend(query, key, value, bias):
        scores = jnp.einsum(f"{q},{k}->{first}", query, key) * 0.7
        scores = jnp.einsum(f"{first}->{second}", (scores - bias) / 3 if has_bias else scores)
        positions = (
            along("t", arange(sizes["t"])),
            along("s", arange(sizes["s"])),
            along("b", length),
        )
        weights = jax.nn.softmax(
            hide(conditions[0](*positions) & conditions[1](*positions), scores), second.index("s")
        )
        return jnp.einsum(f"{second},{v}->{out}", 2 * weights, value), weights

    def step(given, *inputs):
        output, pull, weights = jax.vjp(attend, *inputs, has_aux=True)
        return [output, *pull(given)], weights

    return step, [rng.normal(size=shape).astype("f4") for shape in shapes]


@pytest.mark.parametrize("seeds", [range(6), slow(range(6, 60))], ids=["few", "many"])
def test_random_spellings(seeds):
    """Returning the weights keeps a program as it is, and makes it the reference."""
    fused = 0
    for seed in seeds:
        step, inputs = random_spelling(seed)
        compiled = jax.jit(lambda *xs, step=step: step(*xs)[0]).lower(*inputs).compile()
        fused += "routine attention" in compiled.as_text()
        for x, y in zip(compiled(*inputs), jax.jit(step)(*inputs)[0], strict=True):
            np.testing.assert_allclose(
                x, y, atol=1e-4 * np.abs(y).max(initial=1), err_msg=f"seed {seed}"
            )
    assert fused > len(seeds) / 4


def decode(q, k, v, at, fill):
    scores = jnp.einsum("hd,hsd->hs", q, k) * H**-0.5
    return jnp.einsum(
        "hs,hsd->hd", jax.nn.softmax(jnp.where(jnp.arange(k.shape[1]) <= at, scores, fill)), v
    )


@pytest.mark.parametrize("fill", [-1e30, -np.inf])
def test_one_query_against_a_cache(fill, compare):
    q, k, v, _ = tensors(0, 1, 6, 1300, 4, 4, H)
    k, v = k[0].swapaxes(0, 1), v[0].swapaxes(0, 1)
    v[0, 1200, 3] = k[1, 1250, 0] = np.inf
    positions = np.array([-1, 0, 511, 512, 1299, 2**31 - 1], "i4")

    def steps(q, k, v):
        return lax.map(lambda step: decode(step[0], k, v, step[1], fill), (q, positions))

    (thunk,) = compare(steps, q[0], k, v)
    assert thunk.endswith(f"queries=1 keys=1300 depth={H} width={H} key_lengths")


def masked(q, k, v, fill, adds):
    visible = causal() & (POSITIONS >= 40)  # so the first queries see nothing
    scores = scores_of(q, k) * 0.2
    scores = scores + jnp.where(visible, 0, fill) if adds else jnp.where(visible, scores, fill)
    return mix(jax.nn.softmax(scores), v)


@pytest.mark.parametrize(
    ("fill", "adds"),
    [
        (-1e30, False),
        (-1e30, True),
        (-np.inf, False),
        slow(-2000.0, True),
        slow(-np.inf, True),
    ],
)
def test_hidden_pairs_count_as_they_did(fill, adds, compare):
    """Some queries see nothing, and most heads have one number that is out of place."""
    q, k, v, given = tensors(0, 2, T, T, 4, 4, H)
    v[0, 150, 0, 1] = k[0, 5, 1, 2] = given[0, 50, 2, 3] = q[0, 60, 3, 4] = np.nan
    v[1, 3, 0, 1] = np.inf
    if fill == -2000:
        k[1, 155, 1] *= 2000  # enough to show through it
    function = functools.partial(masked, fill=fill, adds=adds)
    assert len(compare(functools.partial(with_gradients, function), given, q, k, v)) == 2


def causal_scores(q, k):
    return jnp.where(causal(), scores_of(q, k) * 0.2, -1e30)


def returns_the_weights(q, k, v):
    weights = jax.nn.softmax(causal_scores(q, k))
    return mix(weights, v), weights.max()


def returns_the_scores(q, k, v):
    scores = scores_of(q, k)
    return mix(jax.nn.softmax(jnp.where(causal(), scores, -1e30)), v), scores[0, 0]


def normalises_the_wrong_way(q, k, v):
    scores = causal_scores(q, k)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    return mix(weights / weights.sum(-1)[..., None, :], v)


def sums_over_the_queries(q, k, v):
    return mix(jax.nn.softmax(causal_scores(q, k), axis=2), v)


def stops_part_of_the_gradient(q, k, v):
    def attend(q, k, v):
        scores = causal_scores(q, k)
        weights = jnp.exp(scores - lax.stop_gradient(scores.max(-1, keepdims=True)))
        return mix(weights / lax.stop_gradient(weights.sum(-1, keepdims=True)), v)

    return with_gradients(attend, q, q, k, v)


def differentiates_twice(q, k, v):
    return jax.grad(lambda q: (jax.grad(lambda q: (by_hand(q, k, v) ** 2).sum())(q) ** 2).sum())(q)


@pytest.mark.parametrize(
    "function",
    [
        returns_the_weights,
        returns_the_scores,
        normalises_the_wrong_way,
        sums_over_the_queries,
        stops_part_of_the_gradient,
        slow(differentiates_twice),
    ],
)
def test_what_is_not_just_attention_is_left_alone(function, compare):
    assert not compare(function, *tensors(0, 2, T, T, 4, 4, H)[:3])


@pytest.mark.parametrize("spelling", [by_hand, functools.partial(attention, is_causal=True)])
def test_attention_works_with_the_routines_turned_off(spelling):
    q, k, v, given = tensors(0, 1, T, T, 2, 2, H)
    lowered = jax.jit(functools.partial(with_gradients, spelling)).lower(given, q, k, v)
    usual, plain = lowered.compile(), lowered.compile({"plait_use_routines": False})
    assert "routine attention" in usual.as_text()
    assert "routine" not in plain.as_text()
    np.testing.assert_allclose(plain(given, q, k, v), usual(given, q, k, v), atol=1e-4)


def test_a_site_that_would_be_slower_is_left_alone(compare):
    assert not compare(from_the_library, *tensors(0, 64, 8, 8, 4, 4, H)[:3])


@pytest.mark.parametrize("spelling", [from_the_library, by_hand])
def test_scratch_grows_linearly(spelling):
    def scratch(length):
        x = jax.ShapeDtypeStruct((1, length, 4, 64), "f4")
        step = jax.value_and_grad(lambda *qkv: (spelling(*qkv) ** 2).sum(), (0, 1, 2))
        return jax.jit(step).lower(x, x, x).compile().memory_analysis().temp_size_in_bytes

    short, middle, long = map(scratch, (1024, 4096, 16384))
    assert (long - middle) / 12288 == pytest.approx((middle - short) / 3072, rel=0.1)
    assert long - short < 4 * (15360 * 4 * 64 * 4)
