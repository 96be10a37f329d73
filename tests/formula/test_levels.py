"""A level is the same however it is written, in factors, groupings and series alike."""

import datetime
import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import conjugate_lm as clm
from conjugate_lm.criticism.adequacy.sequence import sequence_of
from conjugate_lm.model.solution import design_of

NAMES = ["André", "Björn", "Chloé", "Dořák", "Émile", "Zoë"]
DAYS = pd.date_range("2020-01-01", periods=6)
NUMBERS = np.arange(308, 314)
SPELLINGS = {
    "numbers": [
        NUMBERS,
        NUMBERS.astype(float),
        NUMBERS.astype(str),
        NUMBERS.astype(float).astype(str),
        pd.Categorical(NUMBERS),
    ],
    "dates": [DAYS, DAYS.date, DAYS.strftime("%Y-%m-%d")],
    "accents": [NAMES, [unicodedata.normalize("NFD", name) for name in NAMES]],
}
PAIRS = [
    pytest.param(each[i], each[j], id=f"{kind}-{i}-{j}")
    for kind, each in SPELLINGS.items()
    for i in range(len(each))
    for j in range(len(each))
    if i != j and 0 in (i, j)
]


@pytest.fixture
def data(rng):
    g, x = np.arange(48) % 6, rng.normal(size=48)
    y = x + 3 * rng.normal(size=6)[g] + rng.normal(size=48)
    return pd.DataFrame({"g": g, "x": x, "t": np.arange(48) // 6, "y": y})


def spelt(data, labels):
    return data.assign(g=pd.Series(labels).take(data["g"]).array)


@pytest.mark.parametrize(("first", "second"), PAIRS)
@pytest.mark.parametrize("term", ["C(g)", "(1 | g)"])
def test_a_level_is_found_under_any_spelling(data, term, first, second):
    wanted = clm.lm(f"y ~ x + {term}", data).predict(data)
    # Two groups are new in the update.
    early = (data["t"] < 4) & ((data["g"] < 4) | (term == "C(g)"))
    fit = clm.lm(f"y ~ x + {term}", spelt(data[early], first)).update(spelt(data[~early], second))
    for labels in first, second:
        assert_allclose(fit.predict(spelt(data, labels), new_groups=True), wanted, atol=1e-5)


@pytest.mark.parametrize(
    "labels", [[308, "308", 308.0], [DAYS[0], datetime.date(2020, 1, 1)], ["é", "e\u0301"]]
)
def test_one_column_may_mix_spellings(data, labels):
    other = DAYS[1] if labels[0] == DAYS[0] else "other"
    mixed = [labels[i % len(labels)] if i < 24 else other for i in range(48)]
    fit = clm.lm("y ~ 0 + C(g)", data.assign(g=pd.Series(mixed, dtype=object)))
    assert_allclose(
        sorted(fit.posterior.mu), sorted([data["y"][:24].mean(), data["y"][24:].mean()])
    )


def test_a_series_is_found_under_any_spelling(data):
    fit = clm.lm("y ~ x", spelt(data, NUMBERS), errors=clm.errors.ar1("t", by="g"))
    each = [fit.predict({"x": 0, "t": 8, "g": g}, new_groups=True) for g in (308, "308", 999)]
    assert_allclose(each[0], each[1])
    assert not np.allclose(each[0], each[2])


def test_texts_that_differ_stay_apart(data):
    labels = ["7", "007", "1.1", "1.10", "01234", "x"]
    fit = clm.lm("y ~ C(g)", spelt(data, labels))
    means = data.groupby("g")["y"].mean()
    assert_allclose(fit.predict({"g": labels})["mean"], means)
    assert_allclose(fit.predict({"g": [7, 1234]})["mean"], means[[0, 4]])
    with pytest.raises(ValueError, match="'1234', which the fit never saw"):
        fit.predict({"g": "1234"})


def test_arguments_name_levels_in_any_spelling(data):
    means = data.groupby("g")["y"].mean()
    fit = clm.lm("y ~ C(g, Treatment(310))", spelt(data, NUMBERS.astype(str)))
    assert fit.posterior.mu[0] == pytest.approx(means[2])
    assert clm.means(fit, "g", at={"g": 309.0}).distribution.mean() == pytest.approx([means[1]])
    fit = clm.lm("y ~ 0 + g", spelt(data, SPELLINGS["accents"][1]))
    assert fit.contrast("g[André]").mean() == pytest.approx(means[0])


def test_an_earlier_fit_lends_its_levels_in_any_spelling(data):
    earlier = clm.priors.from_fit(clm.lm("y ~ C(g)", spelt(data[:24], NUMBERS)))
    fit = clm.lm("y ~ C(g)", spelt(data[24:], NUMBERS.astype(float)), earlier)
    assert_allclose(fit.summary(), clm.lm("y ~ C(g)", data).summary())


@pytest.mark.parametrize("term", ["C(g)", "(1 | g)"])
@pytest.mark.parametrize(("start", "dtype"), [(10**17 + 308, "Int64"), (2**64 - 9, "UInt64")])
def test_long_ids_are_matched_exactly(data, term, start, dtype):
    ids = [start + i for i in range(6)]
    fit = clm.lm(f"y ~ {term}", spelt(data, pd.array(ids, dtype)))
    wanted = clm.lm(f"y ~ {term}", data).predict({"g": [1, None, 4]})
    new = [ids[1], None, ids[4]]
    forms = [{"g": new}, {"g": pd.array(new, dtype)}, {"g": [str(ids[1]), None, str(ids[4])]}]
    for form in [*forms, pl.DataFrame({"g": new}, schema={"g": getattr(pl, dtype)})]:
        assert_allclose(fit.predict(form), wanted)
    with pytest.raises(ValueError, match="floats round.*Int64"):
        fit.predict(pd.DataFrame({"g": new}, dtype=float), new_groups=True)


def test_ids_that_floats_have_merged_are_refused(data):
    with pytest.raises(ValueError, match="may have merged"):
        clm.lm("y ~ (1 | g)", data.assign(g=1e17 + 8.0 * data["g"]))
    assert len(clm.lm("y ~ C(g)", data.assign(g=10.0 ** (17 + data["g"]))).names) == 6


def test_polars_times_keep_their_zone_and_unused_columns_do_not_matter(data):
    times = pd.date_range("2020", periods=48, freq="h", tz="Asia/Tokyo")
    frame = pl.DataFrame({"t": times.tz_convert(None).to_numpy(), "y": data["y"].to_numpy()})
    frame = frame.with_columns(
        pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        unused=pl.lit(2**100, pl.Int128),
    )
    fit = clm.lm("y ~ I(t.dt.hour >= 12)", frame)
    assert list(fit.X[:, 1]) == list(np.arange(48) % 24 >= 12)
    assert_allclose(fit.predict({"t": times.tz_convert("UTC")}), fit.predict())


def test_a_fit_holds_only_the_columns_that_it_uses(data):
    secret = data.assign(ssn=123456789.25)
    fit = clm.lm("y ~ x + (1 | g)", secret[:24]).update(secret[24:])
    assert np.float64(123456789.25).tobytes() not in pickle.dumps(fit)
    with pytest.raises(ValueError, match=r'order=data\["t"\]'):
        clm.diagnose(fit, order="t")
    assert 'ar1("t", by="g")' in sequence_of(design_of(fit), data["t"]).remedy
