import json
import re
import subprocess
import sys

import pytest

import conjugate_lm as clm
from conjugate_lm.cli import demo, main

TABLE = "größe,kind,y\n1.5,a,2.25\n2,b,4\n3,a,5.5\n4.25,b,9\n5,a,9.5\n,a,3\n"
FORMULA = "y ~ größe + kind"


@pytest.fixture
def run(tmp_path, capsys):
    def fit(text, *flags, formula=FORMULA, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        status = main(["fit", str(tmp_path / "data.csv"), formula, *map(str, flags)])
        return status, *capsys.readouterr()

    return fit


def test_demo_is_tidy_and_passes(tmp_path):
    program = "import sys; from conjugate_lm.cli import main; sys.exit(main(['demo']))"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr) == (0, "")
    for expected in ("333 rows used", "20.02", "PASSED"):
        assert expected in done.stdout


def test_demo_fails_with_its_check(monkeypatch):
    def wrong(fit, rng):
        return clm.cross_check(fit, mcmc=False, rng=rng, posterior=fit.posterior.discount(0.9))

    monkeypatch.setattr(demo, "cross_check", wrong)
    assert main(["demo"]) == 1


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (TABLE.replace(",", ";"), []),
        (TABLE.replace(",", "\t"), []),
        (TABLE.replace(",", " , "), []),
        ("\ufeff" + TABLE.replace("\n", "\r\n"), []),
        ("\n,,\n" + TABLE.replace("\n", "\n\n,,\n"), []),
        (TABLE.replace("\n", ",\n").replace("y,", "y", 1), []),
        (re.sub(r"[^,\n]+", r'"\g<0>"', TABLE), []),
        (TABLE.replace("\n,", "\nNA,"), []),
        (TABLE.replace("\n,", "\n?,"), ["--na", "?"]),
        (TABLE.replace("\n,", "\n-999.0,"), ["--na=-999"]),
        (TABLE.replace(",", ";").replace("y\n", "y;a, b, c, d, e\n", 1), []),
        (TABLE.replace(",", "|"), ["--sep", "|"]),
        (TABLE.replace(",", ";").replace(".", ","), ["--decimal", ","]),
        ("My study\n" + TABLE, ["--skip-rows", 1]),
    ],
)
def test_the_same_table_prints_the_same(run, text, flags):
    plain = run(TABLE, "--json")
    assert json.loads(plain[1])["n_dropped"] == 1
    assert run(text, "--json", *flags) == plain


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE.replace(",", ";").replace(".", ","), {}, "--decimal ','"),
        (TABLE.replace(".", ","), {}, "decimal comma"),
        (TABLE.replace("9.5", "9.5 kg"), {}, "'9.5 kg'"),
        ("My study\n" + TABLE, {}, "--skip-rows 1"),
        ("My study,,\n\n" + TABLE, {}, "--skip-rows 2"),
        ("Study, 2026\n" + TABLE, {}, "--skip-rows"),
        (TABLE, {"encoding": "cp1252"}, "--encoding"),
        (TABLE, {"encoding": "utf-16"}, "--encoding"),
        (TABLE, {"formula": "y ~ Kind"}, "Did you mean kind"),
        (TABLE.replace("kind", "y"), {"formula": "y ~ größe"}, "several columns"),
        (TABLE.replace(",", "|"), {}, "--sep"),
        (TABLE + '"open', {}, "quotes"),
        ("", {}, "no table"),
        ("größe,kind,y\n", {}, "no rows"),
    ],
)
def test_what_is_ambiguous_is_explained(run, text, options, message):
    status, out, err = run(text, **options)
    assert (status, out) == (2, "")
    assert message in err


def test_the_label_na_is_kept_and_noted(run):
    status, out, err = run(TABLE.replace(",b,", ",NA,"), "--json")
    assert (status, json.loads(out)["n"]) == (0, 5)
    assert "read as a label" in err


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
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 5


def test_the_report_never_replaces_the_data(run, tmp_path):
    assert run(TABLE, "--report", tmp_path / "data.csv")[0] == 2
    assert (tmp_path / "data.csv").read_text(encoding="utf-8") == TABLE


def test_doubtful_rows_are_noted(run):
    err = run(TABLE + "6,A,11\n21.75,Total,44.25\n")[2]
    assert "'a', 'A' in column 'kind'" in err
    assert "looks like a total" in err


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("x;y\n1;950\n2;1.200\n3;800\n4;2.300\n", "separates thousands"),
        ('x,y,z\n1,2,a\n2,3,"\n3,5,"\n4,4,b\n5,9,c\n', "join several lines"),
        ("z,x,y\na,1,2\nb,2,5\nc,3,4\nSum,6,11\n", "looks like a total"),
        ("x,y\n5 mg,2\n5 mg,3\n10 mg,5\n10 mg,4\n", "count as categories"),
    ],
)
def test_a_doubtful_reading_gets_a_note(run, text, note):
    status, _, error = run(text, formula="y ~ x")
    assert status == 0
    assert note in error


def test_a_plot_that_cannot_be_drawn_does_not_cost_the_report(run, tmp_path):
    text = "x,y\n-74,1\n-9,3\n-1,2\n2,5\n30,4\n75,7\n"
    assert run(text, "--report", tmp_path / "r.html", formula="y ~ I(1/x)")[0] == 0
    assert "No plot along x" in (tmp_path / "r.html").read_text(encoding="utf-8")
