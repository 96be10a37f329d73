"""A file gives the clean file's result, or a refusal whose remedy gives it."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.cli.test_reading import assert_fits_like, workbook

CLEAN = pd.DataFrame({"id": list("abcde"), "x": [1, 2, 4, 7, 9], "y": [950, 1200, 800, 2300, 3100]})
TEXT = CLEAN.to_csv(index=False)
POINTS = re.sub(r"(\d)(\d{3})\n", r"\1.\2\n", TEXT)
SMALL = CLEAN.assign(y=[950, 1.2, 800, 2.3, 3.1])
GAP = pd.DataFrame({"x": ["NA", "EU", "AS", "NA", "EU", "AS"], "y": [1, 5, 2, 3, 8, 4]})
CASES = GAP.assign(x=["aa", "Aa", "AA"] * 2)
DAYS = GAP.assign(x=["2024-01-02", "2024-01-09"] * 3)


@pytest.mark.parametrize("sep", [",", ";", "\t", " "])
@pytest.mark.parametrize("above", ["", "My study\n"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + `dose (mg)`"])
def test_a_header_with_a_line_break(run, sep, above, formula):
    frame = CLEAN.copy()
    frame.insert(1, "dose (mg)", [5, 3, 8, 1, 2])
    text = frame.to_csv(index=False, sep=sep, quoting=2).replace("dose (", "dose\r\n(")
    assert_fits_like(run(above + text, "--json", formula=formula), frame, formula)


@pytest.mark.parametrize(
    "text",
    [
        TEXT + "Total,23,8350\n",
        TEXT + "\nGRAND TOTAL:,,8350\nSource: a survey,,\n",
        TEXT + ",Total,8350\n",
        TEXT + "Total,4.6,8350\n",
        TEXT + "Sum,23,8350\nMean,4.6,1670\n",
        TEXT + 'Total,23,"8,350.0"\n',
        TEXT.replace("y\n", "y\nTotal,23,8351\n"),
    ],
)
def test_a_row_of_totals_is_left_out(run, text):
    result = run(text, "--json", formula="y ~ x")
    footnotes = [{"id": "Source"}] * ("Source" in text)
    assert_fits_like(result, pd.DataFrame(CLEAN.to_dict("records") + footnotes), "y ~ x")
    assert "sums up the others and is left out" in result[2]


@pytest.mark.parametrize(
    "ids", [["Shell", "BP", "Eni", "Esso", "Total"], ["low", "Average", "low", "high", "Average"]]
)
def test_a_row_that_is_only_called_a_total_is_data(run, ids):
    assert_fits_like(run(CLEAN.assign(id=ids).to_csv(), "--json", formula="y ~ x"), CLEAN, "y ~ x")


@pytest.mark.parametrize(
    "rows", ["All,23,8350", ",23,8350", "Summe,,8350", "Subtotal,23,8350\nTotal,23,8350"]
)
def test_sums_under_any_other_label_are_refused(run, rows):
    status, _, err = run(f"{TEXT}{rows}\n", formula="y ~ x")
    assert status == 2
    assert "the last row holds the sums" in err


def test_a_row_that_equals_the_sums_by_chance_is_data(run):
    data = pd.DataFrame({"x": [-2, 1, 3, -1, 1], "y": [4, -5, 2, 1, 2]})
    assert_fits_like(run(data.to_csv(), "--json", formula="y ~ x"), data, "y ~ x")


def test_a_total_of_only_some_columns_is_refused(run):
    status, _, err = run(TEXT + "Total,3,8350\n", formula="y ~ x")
    assert status == 2
    assert "in 'y' but not in 'x'. Delete the row" in err


@pytest.mark.parametrize(
    ("text", "remedies"),
    [
        (POINTS, {"--decimal '.'": SMALL, "--decimal ','": CLEAN}),
        (
            POINTS.replace("950", "95").replace("800", "0"),
            {"--decimal ','": CLEAN.replace({950: 95, 800: 0})},
        ),
        (
            POINTS.replace(",", ";").replace(".", ","),
            {"--decimal '.'": CLEAN, "--decimal ','": SMALL},
        ),
        (POINTS.replace(",1,", ",1.0,"), {"--decimal '.'": SMALL}),
        (
            "x;y\n1;1.200\n2;2.500\n4;3.100\n",
            {"--decimal ','": {"x": [1, 2, 4], "y": [1200, 2500, 3100]}},
        ),
        (TEXT.replace("y\n", "y,\n").replace("800", "800,5"), {"--ignore-unnamed": CLEAN}),
        (TEXT.replace("800", "800,5"), {"--ignore-unnamed": CLEAN}),
        (TEXT.replace("c,", "#c,"), {"--comments keep": CLEAN, "--comments skip": CLEAN.drop(2)}),
        (GAP.to_csv(), {"--na ''": GAP, "--na NA": GAP.mask(GAP == "NA")}),
    ],
)
def test_each_flag_that_a_refusal_names_settles_it(run, text, remedies):
    status, out, err = run(text, formula="y ~ x")
    assert (status, out) == (2, "")
    for flag, frame in remedies.items():
        assert flag in err
        flags = [word.strip("'") for word in flag.split()]
        assert_fits_like(run(text, "--json", *flags, formula="y ~ x"), frame, "y ~ x")


@pytest.mark.parametrize("frame", [CASES, DAYS])
def test_doubtful_labels_are_levels_only_if_the_formula_says_so(run, frame):
    status, _, err = run(frame.to_csv(), formula="y ~ x")
    assert (status, "write C(x)" in err) == (2, True)
    assert_fits_like(run(frame.to_csv(), "--json", formula="y ~ C(x)"), frame, "y ~ C(x)")


@pytest.mark.parametrize(
    "spelling", ["1,200.0", "1.200,0", "1 200", "1\u202f200,0", "1'200", "1\u00a0200.00"]
)
def test_thousands_that_can_be_read_only_one_way(run, spelling):
    text = TEXT.replace(",", ";").replace("1200", spelling)
    assert_fits_like(run(text, "--json", formula="y ~ x"), CLEAN, "y ~ x")


@pytest.mark.parametrize(
    "text",
    [
        re.sub("(?m)^(?=[a-e],)", "#", TEXT),
        TEXT.replace("c,", "# day 2,,\nc,"),
        TEXT.replace("y\n", "y,\n").replace("800", "800,checked"),
        TEXT.replace("y\n", "y,\n").replace("800", "800,5").replace(",", ";"),
    ],
)
def test_what_cannot_shift_or_add_a_row_is_not_refused(run, text):
    assert_fits_like(run(text, "--json", formula="y ~ x"), CLEAN, "y ~ x")


def test_a_typographic_minus(run):
    frame = CLEAN.assign(x=[-1.5, 2, -4, 7, 9])
    result = run(frame.to_csv().replace("-", "−"), "--json", formula="y ~ x")
    assert_fits_like(result, frame, "y ~ x")


def test_a_workbooks_numbers_are_never_in_doubt_but_its_text_may_be(run, tmp_path):
    frame = CLEAN.assign(y=[950, 1.125, 800, 2.375, 3.625])
    path = workbook(tmp_path / "data.xlsx", data=[list(frame), *frame.to_numpy()])
    for flags in [], ["--decimal", ","]:
        assert_fits_like(run(path, "--json", *flags, formula="y ~ x"), frame, "y ~ x")
    path = workbook(path, data=[line.split(",") for line in POINTS.split()])
    assert "can be read two ways" in run(path, formula="y ~ x")[2]
    assert_fits_like(run(path, "--json", "--decimal", ",", formula="y ~ x"), CLEAN, "y ~ x")


def test_a_merged_label_fills_its_rows_and_a_merged_response_counts_once(run, tmp_path):
    frame = pd.DataFrame({"site": list("aaaabbbb"), "y": [1, 3, 2, 5, 7, 9, 6, None]})
    path = workbook(tmp_path / "data.xlsx", data=[["Two\nlines"], list(frame), *frame.to_numpy()])
    book = openpyxl.load_workbook(path)
    for cells in "A1:B1", "A3:A6", "A7:A10", "B9:B10":
        book.active.merge_cells(cells)
    book.save(path)
    for flags in [], ["--skip-rows", 1]:
        assert_fits_like(run(path, "--json", *flags, formula="y ~ site"), frame, "y ~ site")


def test_a_formula_needs_a_stored_value(run, tmp_path):
    rows = [["x", "y", "z"], [1, 2, 3], [2, 5, "=B3+1"], [4, 4, 1], [5, 9, 7], [6, 8, 2]]
    path, frame = (
        workbook(tmp_path / "data.xlsx", data=rows),
        pd.DataFrame(rows[1:], columns=rows[0]),
    )
    status, _, err = run(path, formula="y ~ z")
    assert (status, "formulas with no stored value in 'z'" in err) == (2, True)
    assert_fits_like(run(path, "--json", formula="y ~ x"), frame, "y ~ x")

    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    for kind, stored, value in (b"n", b"6", 6), (b"str", b"", None):
        cell = b'<c r="C3" t="%b"><f>B3+1</f><v>%b</v></c>' % (kind, stored)
        with zipfile.ZipFile(path, "w") as book:
            for name, content in parts.items():
                book.writestr(name, re.sub(rb'<c r="C3".*?</c>', cell, content))
        calculated = frame.assign(z=[3, value, 1, 7, 2])
        assert_fits_like(run(path, "--json", formula="y ~ z"), calculated, "y ~ z")


@pytest.mark.parametrize("first", [1, 12, 123])
def test_up_to_three_digits_before_a_comma_may_be_thousands(run, first):
    frame = CLEAN.assign(y=1000 * first + np.array([456, 789, 12, 345, 678]))
    text = frame.assign(y=frame["y"].map("{:,}".format)).to_csv(index=False, sep=";")
    status, _, err = run(text, formula="y ~ x")
    assert (status, f"{first},456 in column 'y' can be read two ways" in err) == (2, True)
    assert_fits_like(run(text, "--json", "--decimal", ".", formula="y ~ x"), frame, "y ~ x")
    thousandths = frame.assign(y=frame["y"] / 1000)
    assert_fits_like(run(text, "--json", "--decimal", ",", formula="y ~ x"), thousandths, "y ~ x")
