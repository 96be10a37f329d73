"""Models with hyperparameters, and transformed responses, from the command."""

import json

import pandas as pd
import pytest

import conjugate_lm as clm
from tests.textbook import html_rows, thirty_rows

SCHOOLS = pd.DataFrame(
    {
        "y": [28, 8, -3, 7, -1, 1, 18, 12],
        "se": [15, 10, 16, 11, 9, 11, 10, 18],
        "school": ["<i>", *"BCDEFGH"],
    }
)
META = "y ~ 1 + (1 | school)"


def test_a_meta_analysis_with_a_new_group(run, tmp_path):
    (tmp_path / "new.csv").write_text("school,se\nZ,10\n")
    flags = "--se", "se", "--predict", tmp_path / "new.csv", "--json"
    status, _, notes = run(SCHOOLS.to_csv(), *flags, formula=META)
    assert status == 2
    assert "--new-groups" in notes
    page = tmp_path / "page.html"
    document = json.loads(
        run(SCHOOLS.to_csv(), *flags, "--new-groups", "--report", page, formula=META)[1]
    )
    assert document["summary"]["sd(Intercept | school)"]["mean"] == pytest.approx(4.896942)
    assert document["predictions"][0]["mean"] == pytest.approx(7.860746)
    assert 0 < document["integration_error"] < 1e-5
    effects = clm.lm(META, SCHOOLS, se="se").group_effects().reset_index()
    pd.testing.assert_frame_equal(pd.DataFrame(document["group_effects"]["school"]), effects)
    text = page.read_text(encoding="utf-8")
    first = next(
        row for row in html_rows(text.split("Effects by school")[1]) if row[0] == "&lt;i&gt;"
    )
    assert float(first[2]) == pytest.approx(effects["mean"][0], rel=1e-3)
    assert "<i>" not in text
    assert "No plot" not in text


@pytest.mark.parametrize(
    ("formula", "prior"), [("y ~ s(x) + (1 | g)", "reference"), ("y ~ x + z", "ridge")]
)
def test_the_command_fits_what_lm_does(run, tmp_path, formula, prior):
    data = thirty_rows().assign(g=[1, 2, 3, 4, 5] * 6)
    flags = "--prior", prior, "--json", "--report", tmp_path / "page.html"
    document = json.loads(run(data.to_csv(), *flags, formula=formula)[1])
    wanted = clm.lm(formula, data, getattr(clm.priors, prior)()).summary()
    pd.testing.assert_frame_equal(pd.DataFrame(document["summary"]).T, wanted)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "update at the mode" in page
    assert "No plot" not in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--se", "se", "--sigma", 1], "Give --se, or else"), (["--new-groups"], "--predict")],
)
def test_flags_that_do_not_go_together(run, flags, message):
    status, _, notes = run(SCHOOLS.to_csv(), *flags, formula=META)
    assert status == 2
    assert message in notes


def test_predictions_name_their_scale(run, tmp_path):
    (tmp_path / "new.csv").write_text("income\n1000\n")
    data, formula = clm.datasets.load("engel").to_csv(), "log(foodexp) ~ log(income)"
    flags = "--predict", tmp_path / "new.csv"
    assert "Predictions of log(foodexp), by row" in run(data, *flags, formula=formula)[1]
    document = json.loads(run(data, *flags, "--scale", "response", "--json", formula=formula)[1])
    assert (document["response"], document["predicted"]) == ("log(foodexp)", "foodexp")
    assert document["predictions"][0]["median"] == pytest.approx(637.4457)
