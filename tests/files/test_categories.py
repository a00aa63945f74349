import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal

from mixtura import GaussianMixture, scan
from mixtura.data.columns import UNSEEN
from mixtura.data.inputs import Reader

nan = np.nan
FRAME = pandas.DataFrame(
    {
        "x": [1.5, 2.5, 3.5, 4.5],
        "harm": ["some", None, "none", "some"],
        "ok": [True, False, None, True],
        "grade": [10, 2, nan, 2],
    }
)


@pytest.fixture(params=["csv", "parquet"])
def path(request, tmp_path, size):
    getattr(FRAME, f"to_{request.param}")(path := tmp_path / "table", index=False)
    return path


def test_named_text_and_booleans_become_codes(path):
    rows = scan(path, ["harm", "x", "ok"]).with_levels(None)
    assert rows.levels == {0: ("none", "some"), 2: (False, True)}
    assert_array_equal(rows.whole().values.T, [[1, nan, 0, 1], FRAME["x"], [1, 0, nan, 1]])
    assert scan(path).with_levels(None).columns == ["x", "grade"]


def test_given_levels_keep_their_codes_and_others_are_unseen(path):
    rows = scan(path, ["harm", "grade"]).with_levels({0: ("much", "some"), 1: (2.0, 7.0)})
    assert_array_equal(rows.whole().values.T, [[1, nan, UNSEEN, 1], [UNSEEN, 0, nan, 0]])


def test_a_file_is_coded_as_its_frame_is(path):
    reader, names = Reader("A model", categories=True), ["x", "harm", "ok"]
    from_frame, columns = reader.checked(FRAME[names])
    for one in (reader, Reader("A model", columns)):
        rows, found = one.checked(scan(path, names))
        assert found == columns
        assert_array_equal(rows.sample(4, 0).values, from_frame.values)


def test_a_blank_label_drops_no_row(path):
    roles = {"label": "grade", "compare": "harm", "covariates": ("x", "ok")}
    rows = scan(path, "x", skip_missing=True).with_roles(**roles)
    assert [rows.role_levels(role) for role in roles] == [
        {0: (2, 10)},
        {0: ("none", "some")},
        {1: (False, True)},
    ]
    assert_array_equal(rows.whole().extras["label"], [1, 0, nan, 0])
    assert_array_equal(rows.whole().extras["covariates"].T, [FRAME["x"], [1, 0, nan, 1]])


def test_an_estimator_without_categories_refuses_text(path):
    with pytest.raises(ValueError, match=r"'harm' .* holds text, such as 'some'"):
        GaussianMixture().fit(scan(path, ["x", "harm"]))


def test_endless_levels_are_refused(tmp_path):
    (path := tmp_path / "table").write_text("name\n" + "".join(f"p{n}\n" for n in range(10_001)))
    with pytest.raises(ValueError, match="more than 10,000 different values"):
        scan(path, "name").with_levels(None).whole()
