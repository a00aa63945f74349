from io import BytesIO
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from matplotlib.path import Path
from numpy.testing import assert_allclose

from mixtura import GaussianMixture, NonparametricMixture
from mixtura.report.canvas import Span, as_png, bin_edges, colour
from mixtura.report.panels.scale import Scale

NORMAL = np.random.default_rng(0).normal(size=(50_000, 8))


def pixels_near(figure, axes, point, shade):
    """How many pixels around a point of the data have about this colour."""
    image = imread(BytesIO(as_png(figure)))[::-1, :, :3]
    x, y = axes.transData.transform(point).astype(int)
    patch = image[y - 15 : y + 15, x - 15 : x + 15]
    return int((np.abs(patch - to_rgb(shade)).max(axis=2) < 0.25).sum())


def test_five_rows_among_fifty_thousand_can_be_seen():
    X = NORMAL.copy()
    X[:5, 7] += 30
    means = [np.zeros(8), 30 * np.eye(8)[7]]
    model = GaussianMixture.from_parameters([1 - 1e-4, 1e-4], means, [1, 1], "spherical")
    figure = model.plot(X, kind="pairs")
    axes = next(axes for axes in figure.axes if axes.get_ylabel().startswith("x7"))
    assert pixels_near(figure, axes, (0, 30), colour(1)) > 20
    assert pixels_near(figure, axes, (0, 0), colour(1)) == 0


def test_an_ellipse_holds_nine_rows_in_ten():
    X = NORMAL[:, :2] @ [[1, 2], [0, 0.5]] + [5, -3]
    (axes,) = GaussianMixture(1).fit(X).plot(X).axes
    (ellipses,) = (item for item in axes.collections if isinstance(item, LineCollection))
    assert Path(ellipses.get_segments()[0]).contains_points(X).mean() == pytest.approx(
        0.9, abs=0.01
    )


def test_a_component_for_the_stray_rows_of_a_cluster_has_no_ellipse():
    model = GaussianMixture.from_parameters([0.95, 0.05], [[0, 0], [1, 0]], [1, 9], "spherical")
    (axes,) = model.plot(model.sample(400)[0]).axes
    (ellipses,) = (item for item in axes.collections if isinstance(item, LineCollection))
    assert [len(points) > 0 for points in ellipses.get_segments()] == [True, False]


def test_a_row_with_a_missing_cell_is_counted_and_not_drawn():
    X = np.exp(1.5 * NORMAL[:200, :2])
    X[:30, 0] = np.nan
    (axes,) = GaussianMixture(1).fit(X).plot(X).axes
    assert len(axes.collections[0].get_offsets()) == 170
    assert "log scale; 30 missing" in axes.get_xlabel()


def test_a_column_that_repeats_another_takes_no_panel():
    X = NORMAL[:400, :5] + np.arange(400)[:, None] % 2 * [9, 9, 1, 1, 1]
    X[:, 1] = 24 - X[:, 0] + 0.01 * NORMAL[:400, 5]
    figure = GaussianMixture(2).fit(X).plot(X, kind="pairs")
    assert len({axes.get_xlabel() for axes in figure.axes} & {"x0", "x1"}) == 1


def test_a_skewed_cluster_of_nearly_all_rows_is_shaded_as_typical():
    model = GaussianMixture.from_parameters([0.6, 0.39, 0.01], [0, 2, 40], [1, 4, 1])
    assert abs(model.plot(kind="heatmap").axes[0].images[0].get_array()[0, 0]) < 0.1


@pytest.mark.parametrize("x", [np.exp(16 + 1.5 * NORMAL[:900, 0]), 1e6 + NORMAL[:900, 0]])
def test_the_ticks_of_large_values_differ_and_do_not_touch(x):
    X = np.c_[x, NORMAL[:900, 1:3]]
    figure = GaussianMixture(1).fit(X).plot(X)
    figure.draw_without_rendering()
    ticks = figure.axes[0].get_xticklabels()
    assert len({tick.get_text() for tick in ticks}) == len(ticks) > 1
    boxes = [tick.get_window_extent().padded(2) for tick in ticks]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


@pytest.mark.parametrize("model", [GaussianMixture(1), NonparametricMixture()])
def test_the_curve_is_on_the_scale_of_the_histogram(model):
    x = NORMAL[:, :1]
    axes = model.fit(x).plot(x, np.full(len(x), 3)).axes[0]
    counts, edges, _ = axes.patches[0].get_data()
    curve = np.interp((edges[1:] + edges[:-1]) / 2, *axes.lines[0].get_data())
    assert counts.sum() == 3 * len(x)
    assert_allclose(curve[counts > 1500], counts[counts > 1500], rtol=0.15)


def test_one_gross_value_does_not_squash_the_rest():
    span = Span.of(np.r_[NORMAL[:100, 0], 1e9, np.nan])
    assert span.high < 5
    assert "1 far row" in span.label("x")


def test_the_axis_follows_the_bulk_and_counts_the_rows_beyond():
    x = np.r_[NORMAL[:5000, 0], np.linspace(20, 300, 12)]
    scale = Scale.of(x)
    assert np.ptp(scale.place(np.array([-2.5, 2.5]))) > 0.5
    assert "12 rows in the margin" in scale.label("x", 9)


@given(st.integers(0, 999), st.sampled_from([1, 2, 7, 600]), st.sampled_from([-1, 0, 1, 9]))
def test_every_row_has_its_place_in_order_and_a_bar(seed, n, decimals):
    random = np.random.default_rng(seed)
    x = random.standard_t(random.choice([1, 30]), n) * 10.0 ** random.integers(-1, 3)
    x = np.sort(np.round([x, np.abs(x), np.exp(x.clip(-9, 9))][seed % 3], decimals))
    scale = Scale.of(x)
    places = scale.place(x)
    assert (np.diff(np.r_[0, places, 1]) >= 0).all()
    assert_allclose(scale.value(places), x, rtol=1e-6, atol=1e-9 * np.abs(x).max())
    edges = scale.bin_edges(n)
    assert len(edges) > 1
    assert np.diff(edges)[1:].min(initial=np.inf) >= 0.999 * scale.step


def test_a_skewed_column_gets_a_log_axis_that_shows_its_zeros():
    spend = np.r_[np.zeros(50), np.exp(4 + 1.5 * NORMAL[:2000, 0])]
    assert 0.35 < Scale.of(spend).place(np.median(spend)) < 0.65
    assert Scale.of(100 + NORMAL[:2000, 0]).offset is None


def test_bars_are_as_wide_as_converted_units_and_heaps():
    inches = np.round(66 + 4 * NORMAL[:10_000, 0])
    assert Scale.of(np.round(0.0254 * inches, 2)).step == pytest.approx(0.0254, rel=0.03)
    pounds = np.round(150 + 25 * NORMAL[:10_000, 0])
    pounds[::2] = 5 * np.round(pounds[::2] / 5)
    assert Scale.of(pounds).step == pytest.approx(5)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_a_wide_table_is_projected_so_that_its_clusters_part(kind):
    labels = np.arange(600) % 2
    X = NORMAL[:3000].reshape(600, 40) + labels[:, None]  # one deviation apart in each column
    X[0, 0] = np.nan
    model = GaussianMixture(2, covariance_type=kind, means_init=[[0] * 40, [1] * 40]).fit(X)
    across = model.plot(X).axes[0].collections[0].get_offsets()[:, 0]
    assert np.mean(np.abs(across) < 1) < 0.05
    assert np.mean(across < 0) == pytest.approx(0.5, abs=0.02)


def test_rounded_values_fill_bins_evenly():
    values = np.tile(np.arange(100) / 10, 5)
    counts = np.histogram(values, bin_edges(values, Span.of(values), 100))[0]
    assert len(set(counts[counts > 0][1:-1])) == 1


@pytest.mark.parametrize(
    ("family", "x", "options"),
    [
        ("normal", [2.5], {}),
        ("poisson", [0, 0, 0], {}),
        ("binomial", [0, 3, 9, 9], {"trials": [5, 9, 9, 12]}),
        ("exponential", np.exp(3 * NORMAL[:50, 0]), {}),
        ("normal-scale", NORMAL[:50, 0], {}),
    ],
)
def test_every_panel_of_a_mixing_distribution_is_drawn(family, x, options):
    figure = NonparametricMixture(family).fit(x, **options).plot(x, **options)
    figure.draw_without_rendering()
    assert [axes.has_data() for axes in figure.axes] == [True] * 6
