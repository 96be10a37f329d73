import base64
import errno
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.base.errors import InputError
from conjugate_lm.cli import demo, main

TABLE = "größe,kind,y\n1.5,a,2.25\n2,b,4\n3,a,5.5\n4.25,b,9\n5,a,9.5\n,a,3\n"


@pytest.mark.slow
def test_demo_is_tidy_and_passes(tmp_path):
    program = "import sys; from conjugate_lm.cli import main; sys.exit(main(['demo']))"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr) == (0, "")
    for expected in ("333 rows used", "20.02", "PASSED"):
        assert expected in done.stdout


@pytest.mark.slow
def test_demo_fails_with_its_check(monkeypatch):
    def wrong(fit, rng):
        return clm.cross_check(fit, mcmc=False, rng=rng, posterior=fit.posterior.discount(0.9))

    monkeypatch.setattr(demo, "cross_check", wrong)
    assert main(["demo"]) == 1


def test_flags_reach_the_fit(run, tmp_path):
    (tmp_path / "new.csv").write_text("w;x\n4;3\n\n4;\n;\n")
    flags = (
        "--sigma",
        2,
        "--weights",
        "w",
        "--prior",
        "g",
        "--predict",
        tmp_path / "new.csv",
        "--json",
    )
    document = json.loads(run("x,y,w\n0,1,4\n1,2,4\n2,4,4\n", *flags, formula="y ~ x")[1])
    assert document["summary"]["x"]["mean"] == pytest.approx(0.75 * 1.5)
    assert document["summary"]["x"]["sd"] == pytest.approx((0.75 / 2) ** 0.5)
    assert [row["mean"] for row in document["predictions"]] == [
        pytest.approx(7 / 3 + 2.25),
        None,
        None,
    ]


@pytest.mark.slow
@pytest.mark.xdist_group("nuts")
def test_the_report_is_one_page_of_text(run, tmp_path):
    text = clm.datasets.load("penguins").replace("Gentoo", "Z<script>$_{$</script>").to_csv()
    flags = "--report", tmp_path / "out.html", "--check", "--predict", tmp_path / "data.csv"
    status, _, err = run(text, *flags, formula="body_mass_g ~ flipper_length_mm + species + sex")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert (status, err) == (0, "")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "PASSED" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 6


def test_the_report_never_replaces_the_data(run, tmp_path):
    assert run(TABLE, "--report", tmp_path / "data.csv")[0] == 2
    assert (tmp_path / "data.csv").read_text(encoding="utf-8") == TABLE


def test_a_plot_that_cannot_be_drawn_does_not_cost_the_report(run, tmp_path):
    text = "x,y\n-74,1\n-9,3\n-1,2\n2,5\n30,4\n75,7\n"
    assert run(text, "--report", tmp_path / "r.html", formula="y ~ I(1/x)")[0] == 0
    assert "No plot along x" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_every_printed_number_agrees_with_statsmodels(run, tmp_path):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=15), "g": list("abc") * 5})
    data["w"], data["y"] = rng.uniform(1, 3, 15), data.x + rng.normal(size=15)
    data.loc[4, "x"] = np.nan
    new = pd.DataFrame({"x": [0.5, -2], "g": ["c", "a"], "w": [1, 4]})
    new.to_csv(tmp_path / "new.csv", index=False)

    peer = smf.wls("y ~ x + g", data, weights=data.w).fit()
    df, ends = peer.df_resid, peer.conf_int()
    summary = pd.DataFrame({"mean": peer.params, "sd": peer.bse * np.sqrt(df / (df - 2))})
    summary["lower"], summary["upper"] = ends[0], ends[1]
    summary["p_positive"] = stats.t.cdf(peer.tvalues, df)
    variance = stats.invgamma(df / 2, scale=peer.ssr / 2)
    sigma = variance.expect(np.sqrt)
    sigma_row = [sigma, np.sqrt(variance.mean() - sigma**2), *np.sqrt(variance.interval(0.95)), 1]
    summary.loc["sigma"] = sigma_row
    theirs = peer.get_prediction(new, weights=new.w).summary_frame()
    ours = ["mean", "mean_lower", "mean_upper", "lower", "upper"]
    predictions = theirs.drop(columns="mean_se").set_axis(ours, axis=1).set_axis(["1", "2"])

    call = data.to_csv(index=False), "--weights", "w", "--predict", tmp_path / "new.csv"
    document = json.loads(run(*call, "--json", formula="y ~ x + g")[1])
    assert (document["n"], document["n_dropped"], document["prob"]) == (14, 1, 0.95)
    in_json = pd.DataFrame(document["summary"]).T, pd.DataFrame(document["predictions"], ["1", "2"])
    text = run(*call, formula="y ~ x + g")[1]
    assert "14 rows used" in text
    tables = [block.splitlines() for block in text.split("\n\n") if "upper" in block]
    for expected, exact, (header, *rows) in zip(
        [summary, predictions], in_json, tables, strict=True
    ):
        pd.testing.assert_frame_equal(exact, expected, check_like=True, rtol=1e-7)
        printed = {name: list(map(float, cells)) for name, *cells in map(str.split, rows)}
        rounded = pd.DataFrame(printed, header.split()).T
        pd.testing.assert_frame_equal(rounded, expected, check_like=True, rtol=5e-4, atol=5e-4)


def test_a_report_that_fails_leaves_the_old_page(run, tmp_path, monkeypatch):
    page = tmp_path / "out" / "page.html"

    def fill_the_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    page.parent.mkdir()
    page.write_text("old")
    monkeypatch.setattr("conjugate_lm.display.report.report", lambda *_: "new page")
    monkeypatch.setattr("os.fsync", fill_the_disk)
    status, _, err = run(TABLE, "--report", page)
    assert status == 2
    assert f"{page} cannot be written: No space left" in err
    assert [path.read_text() for path in page.parent.iterdir()] == ["old"]


def test_a_new_report_keeps_the_link_and_the_mode_of_the_old(run, tmp_path, monkeypatch):
    page, link = tmp_path / "page.html", tmp_path / "link.html"
    page.write_text("old")
    page.chmod(0o640)
    link.symlink_to(page)
    monkeypatch.setattr("conjugate_lm.display.report.report", lambda *_: "new")
    assert run(TABLE, "--report", link)[0] == 0
    assert (page.read_text(), page.stat().st_mode & 0o777) == ("new", 0o640)


def test_control_characters_are_shown_escaped(run, tmp_path):
    text = TABLE.replace(",b,", ",b\x1b[31m\x01\uffff,").replace("größe", "x\x07z")
    status, out, _ = run(text, "--report", tmp_path / "r.html", formula="y ~ .")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    plots = [ElementTree.fromstring(base64.b64decode(p)) for p in re.findall('base64,(.*?)"', page)]
    assert status == 0
    for shown in out, page, *("".join(plot.itertext()) for plot in plots[:2]):
        assert r"b\x1b[31m\x01\uffff" in shown
        assert not re.search("[\x01\x07\x1b]", shown)


def test_only_bad_input_is_caught_and_gets_the_commands_remedy(run, monkeypatch):
    def refuse(*_, **options):
        raise InputError("No noise.", "Give sigma=.", "Give --sigma.")

    monkeypatch.setattr("conjugate_lm.cli.models.lm", refuse)
    assert run(TABLE) == (2, "", "conjugate-lm: No noise. Give --sigma.\n")
    monkeypatch.setattr("conjugate_lm.cli.models.lm", lambda *_, **options: np.linalg.inv([[0.0]]))
    with pytest.raises(np.linalg.LinAlgError):
        run(TABLE)


def test_a_flagged_row_is_counted_as_the_note_says(run, rng):
    rows = [f"{x},{x + rng.normal() + 30 * (x == 10):.2f}" for x in range(1, 41)]
    out = run("\n".join(["x,y", *rows]), formula="y ~ x")[1]
    assert "the row labelled 10 " in out
    assert "Rows count from 1, below the header" in out
