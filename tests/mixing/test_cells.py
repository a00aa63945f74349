import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixtura.families import Normal
from mixtura.mixing.compress.cells import Mesh, summarize
from mixtura.mixing.compress.meshes import ever_finer
from mixtura.mixing.lattice import cover
from mixtura.mixing.likelihood.interpolation import Stencils
from mixtura.mixing.observations import Observations


def bump(rows):
    return 1 / np.cosh((rows.x - 0.7) / rows.known)


def nodes_of(rows):
    return next(ever_finer(Normal(), rows)).rows


def noisy_rows(seed, own_scales, n=20_000):
    random = np.random.default_rng(seed)
    return Observations.of(
        random.normal(size=n), random.uniform(1, 1.5, n) if own_scales else 1.0, random.random(n)
    )


@given(st.integers(0, 10**6), st.booleans())
def test_nodes_stand_for_rows_also_after_a_merge(seed, own_scales):
    rows = noisy_rows(seed, own_scales)
    parts = [nodes_of(part) for part in rows.blocks(12_000)]
    nodes = nodes_of(Observations.join(parts))
    assert len(nodes) < len(rows) / 3
    assert nodes.weight @ bump(nodes) == pytest.approx(rows.weight @ bump(rows), rel=1e-12)


@given(st.integers(0, 10**6), st.booleans())
def test_the_error_bound_holds_where_the_error_is_visible(seed, own_scales):
    rows = noisy_rows(seed, own_scales)
    cells = summarize(Normal(), rows, Mesh(1.0, 8, 0.25, 4))
    error = abs(cells.rows.weight @ bump(cells.rows) - rows.weight @ bump(rows))
    assert 0 < error < cells.error(bump(cells.patches)) < 1e-3 * len(rows)


def test_an_isolated_row_stays_itself_and_adds_one_node():
    x = np.random.default_rng(0).normal(size=300_000)
    plain, extended = (nodes_of(Observations.of(v)) for v in (x, np.append(x, 1e9)))
    assert len(extended) == len(plain) + 1 < 250
    assert extended.weight[extended.x == 1e9] == [1]


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_cover_is_the_union_of_neighbourhoods(centres):
    expected = {round(centre / 0.25) + k for centre in centres for k in range(-4, 5)}
    assert cover(np.array(centres), 1.0, 0.25).tolist() == sorted(expected)


def test_stencils_reproduce_a_likelihood():
    position = np.r_[np.linspace(-3, 3, 2000), 0.0, 40.1]
    stencils = Stencils.of(Normal(), position, 0.8)
    table = np.exp(-np.square(stencils.theta[:, None] / 0.8) / 2)
    found = stencils.expand(table[:, 0])
    np.testing.assert_allclose(found, np.exp(-np.square(position / 0.8) / 2), atol=1e-9)
