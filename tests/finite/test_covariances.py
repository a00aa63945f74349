"""mclust's 14 covariance models."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, least_squares
from scipy.stats import gmean

from benchmarks.mclust_models import NAMES, simulated, start_from
from benchmarks.problems import mixture
from mixtura import GaussianMixture, load
from mixtura.finite.covariances import COVARIANCES
from mixtura.finite.model import Model
from tests import reference

every_model = pytest.mark.parametrize("name", NAMES)

# mclust 6.0 on `simulated()`, by benchmarks/peers/mclust_models.R: the covariances' parameters,
# the log-likelihood that EM reaches from the labels, and that of Mclust() with k given.
MCLUST = {
    "plain": {
        "EII": (1, -2184.4291, -2185.9042), "VII": (3, -2172.2289, -2173.9224),
        "EEI": (3, -2183.3705, -2184.5678), "VEI": (5, -2171.6249, -2171.8434),
        "EVI": (7, -2182.3564, -2183.0087), "VVI": (9, -2165.7529, -2165.8211),
        "EEE": (6, -2182.8086, -2182.8834), "VEE": (8, -2169.5055, -2169.9030),
        "EVE": (10, -2157.0910, -2177.4072), "VVE": (12, -2154.4461, -2154.5696),
        "EEV": (12, -2176.2779, -2176.4036), "VEV": (14, -2157.6519, -2158.3191),
        "EVV": (16, -2155.1091, -2174.6958), "VVV": (18, -2148.1957, -2152.9228),
    },
    "units": {
        "EII": (1, -14867.9344, -14868.3274), "VII": (4, -14690.7079, -14691.1286),
        "EEI": (5, -7725.9489, -7730.7641), "VEI": (8, -7690.9227, -7705.7933),
        "EVI": (17, -7673.0264, -7691.6090), "VVI": (20, -7656.0094, -7663.7664),
        "EEE": (15, -7666.4249, -7679.6463), "VEE": (18, -7646.6860, -7653.3837),
        "EVE": (27, -7625.2405, -7634.8621), "VVE": (30, -7611.8589, -7615.3946),
        "EEV": (45, -7561.1945, -7576.7926), "VEV": (48, -7551.1530, -7561.1579),
        "EVV": (57, -7505.5499, -7523.4327), "VVV": (60, -7492.7207, -7501.8082),
    },
}  # fmt: skip


def dense(fitted):
    """The covariances as matrices (k, d, d)."""
    k, d = fitted.means_.shape
    stored = COVARIANCES[fitted.covariance_type].from_public(fitted.covariances_, k, d)
    return stored if stored.ndim == 3 else stored[:, None] * np.eye(d)


def assert_of_the_model(name, covariances):
    """Checks the letters for volume, shape and orientation one by one."""
    eigenvalues = np.linalg.eigvalsh(covariances)
    if name[2] == "I":
        eigenvalues = covariances.diagonal(0, 1, 2)
        assert_allclose(covariances, eigenvalues[:, None] * np.eye(eigenvalues.shape[1]))
    volumes = gmean(eigenvalues, axis=1, keepdims=True)
    shapes = eigenvalues / volumes
    if name[0] == "E":
        assert_allclose(volumes, volumes[0, 0], rtol=1e-7)
    if name[1] != "V":
        assert_allclose(shapes / (shapes[0] if name[1] == "E" else 1), 1, rtol=1e-7)
    if name[2] == "E":  # matrices have the same axes if they commute
        products = covariances @ covariances[0]
        assert_allclose(products, products.mT, atol=1e-7 * products.max())


@every_model
@pytest.mark.parametrize("table", MCLUST)
def test_em_from_the_labels_reaches_mclusts_likelihood(name, table):
    (X, labels), (n_parameters, reached, _) = simulated()[table], MCLUST[table][name]
    k, d = labels.max() + 1, X.shape[1]
    fitted = GaussianMixture(k, covariance_type=name, step=1.0, **start_from(X, labels, name))
    fitted.fit(X)
    assert_of_the_model(name, dense(fitted))
    assert fitted.aic(X) / 2 + fitted.log_likelihood_ == pytest.approx(k - 1 + k * d + n_parameters)
    assert (np.diff(fitted.lower_bounds_) > -1e-12).all()
    # mclust's VVE takes another path, to a maximum that is higher on one table and lower on the
    # other. On the plain table its EEE stops on a plateau, 0.13 below where ours does.
    if name != "VVE":
        assert -0.01 < fitted.log_likelihood_ - reached < (0.2 if name == "EEE" else 0.01)


@pytest.mark.parametrize("table", MCLUST)
def test_default_fits_are_no_lower_than_mclusts(table):
    X, labels = simulated()[table]
    fits = {name: GaussianMixture(labels.max() + 1, covariance_type=name).fit(X) for name in NAMES}
    for name, fitted in fits.items():
        assert_of_the_model(name, dense(fitted))
    lower = [n for n in NAMES if fits[n].log_likelihood_ < MCLUST[table][n][2] - 0.01]
    assert len(lower) <= 1, lower


def plane_model(name, parameters):
    """Two components in two columns, from a weight, the means, and the log-volumes, log-shapes and
    angles that the name leaves free."""
    ends = np.cumsum([1, 4, *("IEV".index(letter) for letter in name)])
    (weight,), means, *parts = np.split(parameters, ends[:-1])
    volumes, shapes, angles = (np.resize(part, 2) for part in parts)  # none become zeros
    cos, sin = np.cos(angles), np.sin(angles)
    axes = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    eigenvalues = np.exp(np.c_[volumes + shapes, volumes - shapes])
    covariances = axes * eigenvalues[:, None] @ axes.mT
    return Model.of(np.array([weight, 1 - weight]), means.reshape(2, 2), covariances)


@every_model
def test_with_missing_cells_the_fit_is_a_maximum_and_its_errors_are_the_hessians(name):
    X, labels = mixture(3, 300, 2, 2, distance=7)
    start = start_from(X, labels, name)
    X[::7, 0] = X[3::7, 1] = np.nan
    fitted = GaussianMixture(2, covariance_type=name, **start).fit(X)
    table = Model.of(fitted.weights_, fitted.means_, dense(fitted)).table
    guess = np.r_[table[0, 0], fitted.means_.ravel(), [0.3] * sum(map("IEV".index, name))]
    found = least_squares(lambda p: (plane_model(name, p).table - table).ravel(), guess, gtol=1e-14)
    assert found.cost < 1e-14

    def likelihood(step):
        model = plane_model(name, found.x + step)
        parts = model.weights, model.means, model.covariances
        return GaussianMixture.from_parameters(*parts).score(X) * len(X)

    steps = 1e-4 * np.eye(len(guess))
    hessian = np.array(
        [
            [likelihood(a + b) - likelihood(a - b) - likelihood(b - a) + likelihood(-a - b)]
            for a in steps
            for b in steps
        ]
    ).reshape(steps.shape)
    spread = np.linalg.inv(-hessian / 4e-8)
    gradient = np.array([likelihood(a) - likelihood(-a) for a in steps]) / 2e-4
    assert 0 <= gradient @ spread @ gradient / 2 < 1e-4  # what a Newton step would gain

    jacobian = approx_fprime(found.x, lambda p: plane_model(name, p).table.ravel())
    expected = np.sqrt(np.diag(jacobian @ spread @ jacobian.T)).reshape(table.shape)
    errors, structure = fitted.standard_errors(X), COVARIANCES[name]
    assert_allclose(np.c_[errors.weights, errors.means], expected[:, :3], rtol=2e-3)
    cells = expected[:, [3, 6]] if structure.diagonal else expected[:, 3:].reshape(2, 2, 2)
    assert_allclose(errors.covariances, structure.to_public(cells), rtol=2e-3)


@every_model
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 3))
def test_the_m_step_is_stationary_along_orthonormal_directions(name, seed, d, k):
    structure, scatter = (
        COVARIANCES[name],
        reference.random_model(np.random.default_rng(seed), k, d),
    )
    model = structure.impose(scatter)
    assert_of_the_model(name, model.dense_covariances())
    assert_allclose(structure.impose(model).table, model.table, atol=1e-8)

    directions = structure.directions(model, np.ones(k, bool))
    assert directions.size == structure.n_parameters(k, d)
    changes = directions.displacements(np.eye(directions.size))
    relative = model.precisions @ (changes[..., None] * np.eye(d) if model.diagonal else changes)
    products = np.einsum("c,mcab,ncba->mn", model.weights / 2, relative, relative)
    assert_allclose(products, np.eye(directions.size), atol=1e-8)
    misfit = model.precisions @ scatter.dense_covariances() - np.eye(d)
    assert_allclose(np.einsum("c,mcab,cba->m", model.weights, relative, misfit), 0, atol=1e-3)


@every_model
def test_a_distant_pair_of_rows_is_kept_within_the_model_and_saved(name, tmp_path):
    X = np.r_[mixture(0, 300, 3, 2, distance=12)[0], [[60, 50, 60], [61, 51, 59]]]
    fitted = GaussianMixture(3, covariance_type=name).fit(X)
    assert fitted.weights_[-1] == pytest.approx(2 / 302)
    assert_of_the_model(name, dense(fitted))
    fitted.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert (loaded.covariance_type, loaded.bic(X)) == (name, fitted.bic(X))


@pytest.mark.parametrize("name", ["VEE", "EVV"])
def test_models_without_axes_of_their_own_ignore_the_units(name):
    X, labels = simulated()["plain"]
    one, other = (
        GaussianMixture(3, covariance_type=name, **start_from(rows, labels, name)).fit(rows)
        for rows in (X, X * [1e-5, 1, 1e5])
    )
    assert one.log_likelihood_ == pytest.approx(other.log_likelihood_, abs=0.01)


def test_covariances_with_parts_in_common_are_fixed_all_or_none():
    X, labels = simulated()["plain"]
    start = start_from(X, labels, "VEV") | {"covariance_type": "VEV"}
    with pytest.raises(ValueError, match="none can be fixed alone"):
        GaussianMixture(fixed={"covariances": [0]}, **start).fit(X)
    fitted = GaussianMixture(fixed={"covariances": True}, **start).fit(X)
    np.testing.assert_array_equal(fitted.covariances_, start["covariances_init"])


def test_a_marginal_is_not_bound_by_the_constraints():
    fitted = GaussianMixture(3, covariance_type="EVV").fit(simulated()["plain"][0])
    assert fitted.marginal([0, 1]).covariance_type == "full"


@pytest.mark.parametrize("k", ["auto", 3])
def test_partial_pooling_predicts_new_rows_better_than_full_covariances(k, tmp_path):
    gains = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        means, factor = random.normal(0, 6, (3, 8)), random.normal(size=(8, 8))
        X, new = (means[np.arange(n) % 3] + random.normal(size=(n, 8)) @ factor for n in (90, 900))
        pooled = GaussianMixture(k, covariance_type="auto").fit(X)
        gains.append(pooled.score(new) - GaussianMixture(3).fit(X).score(new))
    assert np.mean(np.array(gains) > 0) >= 7 / 8
    assert pooled.flags_ == [None] * pooled.n_components_
    pooled.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(new), pooled.predict(new))


@pytest.mark.parametrize("name", ["VEE", "EVE", "VVE", "EEV", "VEV", "EVV"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_axes_are_turned_among_columns_of_far_different_scales(name):
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = random.normal(size=(60, 4)) * [1e-6, 1, 1e14, 1e7]
        X[:30] += [1e-5, 10, 0, 0]
        model = GaussianMixture(2, covariance_type=name, random_state=0).fit(X)
        tied = GaussianMixture(2, covariance_type="tied", random_state=0).fit(X)
        assert model.log_likelihood_ > tied.log_likelihood_ - 1e-3  # which is a special case
        X = X[:8] * [1e-16, 1, 1, 1]
        X[0, 2] = -3.4e38
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            assert np.isfinite(GaussianMixture(covariance_type=name).fit(X).log_likelihood_)
