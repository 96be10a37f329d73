import csv
import datetime
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import conjugate_lm as clm

TABLE = "größe,kind,y\n1.5,a,2.25\n2,b,4\n3,a,5.5\n4.25,b,9\n5,a,9.5\n,a,3\n"
FRAME = pd.read_csv(io.StringIO(TABLE))
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")
SPACED = TABLE.replace("\n,", "\nNA,").replace(",", " ")


def with_row_names(text, sep):
    header, *rows = text.splitlines()
    return "\n".join([header, *(f'"{i}"{sep}{row}' for i, row in enumerate(rows, 1))])


def assert_fits_like(result, frame, formula="y ~ größe + kind"):
    status, out, err = result
    assert status == 0, err
    document, fit = json.loads(out), clm.lm(formula, frame)
    assert (document["n"], document["n_dropped"]) == (fit.n, fit.n_dropped)
    summary = pd.DataFrame(document["summary"], dtype=float).T
    expected = fit.summary().replace(np.inf, np.nan)
    assert list(summary.index) == list(expected.index)
    np.testing.assert_allclose(summary, expected, rtol=1e-12)
    return document, fit


def means(result):
    assert result[0] == 0, result[2]
    return {name: row["mean"] for name, row in json.loads(result[1])["summary"].items()}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    book.save(path)
    return path


PLAIN = {
    "clean": (TABLE, []),
    "semicolons": (TABLE.replace(",", ";"), []),
    "tabs": (TABLE.replace(",", "\t"), []),
    "one trailing tab": (SPACED.replace(" ", "\t").replace("2.25", "2.25\t"), []),
    "padded": (TABLE.replace(",", " , "), []),
    "windows": ("\ufeff" + TABLE.replace("\n", "\r\n"), []),
    "empty rows": ("\n,,\n" + TABLE.replace("\n", "\n\n,,\n"), []),
    "trailing commas": (TABLE.replace("\n", ",\n").replace("y,", "y", 1), []),
    "quoted": (re.sub(r"[^,\n]+", r'"\g<0>"', TABLE), []),
    "NA": (TABLE.replace("\n,", "\nNA ,"), []),
    "pandas index": (FRAME.to_csv(), []),
    "commas in a name": (TABLE.replace(",", ";").replace("y\n", "y;a, b, c, d, e\n", 1), []),
    "semicolon in a name": (FRAME.assign(**{"dose (mg; iv)": 1}).to_csv(index=False), []),
    "tab in a name": (FRAME.assign(**{"a\tb|c": 1}).to_csv(index=False), []),
    "long cell": (FRAME.assign(notes="z" * 140_000).to_csv(index=False), []),
    "--na": (TABLE.replace("\n,", "\n?,"), ["--na", "?"]),
    "--na number": (TABLE.replace("\n,", "\n-999.0,"), ["--na=-999"]),
    "--na twice": (TABLE.replace("\n,a,3", "\n-99,a,-999"), ["--na=-999", "--na=-99"]),
    "--na twice, reversed": (TABLE.replace("\n,", "\n-99,"), ["--na=-99", "--na=-999"]),
    "--sep": (TABLE.replace(",", ":"), ["--sep", ":"]),
    "--sep tab": (TABLE.replace(",", "\t"), ["--sep", "tab"]),
    "--sep space": (SPACED.replace(" ", "   "), ["--sep", " "]),
    "--decimal": (EUROPEAN, ["--decimal", ","]),
    "open quote in a title": ('Pipes,"5\n' + TABLE, ["--skip-rows", 1]),
    "--skip-rows": ("größe,kind,y\n1,a,99\n" + TABLE, ["--skip-rows", 2]),
}
ASSUMED = {
    "title": ("My study\n" + TABLE, "line 2 is taken as the header"),
    "padded title": ("My study,,\n\n" + TABLE, "line 3"),
    "title with a comma": ("Study, 2026\n" + TABLE, "line 2"),
    "title of names": ("y by größe and kind\n" + TABLE, "line 2"),
    "title as wide as the table": ("y größe kind\n" + SPACED, "line 2"),
    "title of two lines": ('"My study,\nof y"\n' + TABLE, "line 3"),
    "comments": ("# Columns: id, größe, kind, y\n#\n" + TABLE, "line 3"),
    "comments below": (TABLE.replace("\n3,", "\n# day 2, wet\n3,") + "#end", "comments: 4, 9"),
    "sep line": ("sep=;\n" + TABLE.replace(",", ";"), "line 2"),
    "odd sep line": ("sep=:\n" + TABLE.replace(",", ":"), "separated by ':'"),
    "pipes": (TABLE.replace(",", "|"), "separated by '|'"),
    "decimal commas": (EUROPEAN, "',' is taken as the decimal mark"),
    "quoted decimal commas": (FRAME.to_csv(index=False, decimal=","), "decimal mark"),
    "header case": (TABLE.replace("größe,kind,y", "GRÖSSE,Kind,Y"), "'Kind' is taken as 'kind'"),
    "decomposed accents": (TABLE.replace("ö", "o\u0308"), "is taken as 'größe'"),
    "spaces": (SPACED, "separated by spaces"),
    "aligned": (FRAME.to_string(index=False), "separated by spaces"),
    "spaces and tabs": (SPACED.replace(" a", " \t a").replace("d ", "d\t"), "by spaces"),
    "tabs in the header only": (SPACED.replace(" ", "\t", 2), "by spaces"),
    "write.table": (with_row_names(SPACED, " "), "one cell short"),
    "write.table with tabs": (with_row_names(SPACED.replace(" ", "\t"), "\t"), "one cell short"),
    "write.table with commas": (with_row_names(TABLE, ","), "one cell short"),
}
REFUSED = {
    "bare decimal commas": (TABLE.replace(".", ","), [], "line 2 has 5 cells.*decimal comma"),
    "one in each row": ("größe,kind,y\n1,a,2,5\n2,b,3,5\n3,a,4,1\n4,b,7,2\n", [], "decimal comma"),
    "thousands or decimals": ("größe;kind;y\n1;a;1,200\n2;b;2,500\n3;a;950\n", [], "--decimal ','"),
    "both marks": (EUROPEAN.replace("9,5", "9.5"), [], "the same decimal mark"),
    "points under --decimal": (TABLE, ["--decimal", ","], "--decimal '.'"),
    "commas under --decimal": (EUROPEAN, ["--decimal", "."], "--decimal ','"),
    "open quote in a title": ('Pipes,"5\n' + TABLE, [], "line 1 is never closed.*--skip-rows"),
    "unit": (TABLE.replace("9.5", "9.5 kg"), [], "also '9.5 kg'"),
    "unit among commas": (EUROPEAN.replace("9,5", "9,5 kg"), [], r"also '9,5 kg'\."),
    "text in a dropped row": ("größe,kind,y\n4,a,1\n6,b,2\n4,b,4\n6,a,3\n?,a,\n", [], r"'\?'"),
    "gap between spaces": (SPACED.replace("NA ", ""), [], "line 7 has 2 cells"),
    "title under --skip-rows": ("Title\n" + TABLE, ["--skip-rows", 0], "--skip-rows"),
    "wrong --sep": (TABLE, ["--sep", ";"], "--sep"),
    "unusual separator": (TABLE.replace(",", ":"), [], "--sep"),
    "long --sep": (TABLE, ["--sep", "::"], "one character"),
    "quote as --sep": (TABLE, ["--sep", '"'], "one character"),
    "misspelt": (TABLE.replace("kind", "kinds"), [], "Did you mean kinds"),
    "two cases": (FRAME.assign(KIND=1).to_csv().replace("kind", "Kind"), [], "no column 'kind'"),
    "repeated": (FRAME.assign(z=1).to_csv().replace("z", "y"), [], "several columns"),
    "open quote": (TABLE + '"open', [], "line 8 is never closed"),
    "empty": ("", [], "no table"),
    "all skipped": (TABLE, ["--skip-rows", 99], "no table"),
    "header only": ("größe,kind,y\n", [], "no rows"),
    "--sheet for text": (TABLE, ["--sheet", "a"], "not an .xlsx"),
    "unknown encoding": (TABLE, ["--encoding", "hex"], "not known"),
}


@pytest.mark.parametrize(("text", "flags"), PLAIN.values(), ids=PLAIN)
def test_a_plain_table_needs_no_note(run, text, flags):
    result = run(text, "--json", *flags)
    assert_fits_like(result, FRAME)
    assert result[2] == ""


@pytest.mark.parametrize(("text", "note"), ASSUMED.values(), ids=ASSUMED)
def test_what_is_assumed_is_noted(run, text, note):
    result = run(text, "--json")
    assert_fits_like(result, FRAME)
    assert note in result[2]


@pytest.mark.parametrize(("text", "flags", "message"), REFUSED.values(), ids=REFUSED)
def test_what_is_ambiguous_is_refused(run, text, flags, message):
    status, out, err = run(text, *flags)
    assert (status, out) == (2, "")
    assert re.search(message, err.splitlines()[-1])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_never_guessed(run, encoding):
    status, _, err = run(TABLE, encoding=encoding)
    assert (status, "--encoding" in err) == (2, True)
    assert_fits_like(run(TABLE, "--json", "--encoding", encoding, encoding=encoding), FRAME)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ('x,y,z\n1,2,a\n2,3,"\n3,5,"\n4,4,b\n5,9,c\n', "join several lines"),
        ("x,y,unused\nNA,1,1\nb,3,NA\na,2,2\na,7,3\nb,4,1\n", "read as missing"),
    ],
)
def test_a_doubtful_reading_gets_a_note(run, text, note):
    status, out, err = run(text, "--json", formula="y ~ x")
    assert (status, json.loads(out)["n"]) == (0, 4)
    assert note in err


@pytest.mark.parametrize(
    ("codes", "levels"),
    [
        (["1.1", "1.10", "1.2"], ["1.10", "1.2"]),
        (["01", "1", "2"], ["1", "2"]),
        ([f"{10**17 + i}" for i in range(3)], [f"{10**17 + 1}", f"{10**17 + 2}"]),
        ([f"{10**25 + i}" for i in range(3)], [f"{10**25 + 1}", f"{10**25 + 2}"]),
        (["4.0", "6.0", "10.0"], ["6", "10"]),
        (["0.25", "0.50", "10"], ["0.5", "10.0"]),
    ],
)
def test_distinct_codes_stay_distinct(run, tmp_path, codes, levels):
    text = "id,y\n,5\n" + "".join(
        f"{code},{y}\n" for code, y in zip(codes * 2, [1, 3, 8, 3, 7, 10])
    )
    (tmp_path / "new.csv").write_text(f"id\n{codes[1]}\n")
    result = run(text, "--json", "--predict", tmp_path / "new.csv", formula="y ~ C(id)")
    assert [means(result)[f"C(id)[T.{level}]"] for level in levels] == pytest.approx([3, 7])
    assert json.loads(result[1])["predictions"][0]["mean"] == pytest.approx(5)


def test_a_whole_code_is_the_same_with_a_point(run):
    text = "k,y\n4,1\n6,5\n4.0,3\n6.0,9\n"
    found = means(run(text, "--json", formula="y ~ C(k, Treatment(6))"))
    assert list(found.values())[:2] == pytest.approx([7, -5])


@pytest.mark.parametrize("last", ["0", "NaN"])
@pytest.mark.parametrize(
    "spell", ["{}" + "0" * 22, "{}" + "0" * 22 + ".5", "1{}" + "0" * 16, "0." + "0" * 20 + "{}"]
)
def test_long_numbers_keep_their_digits(run, spell, last):
    x = [*(spell.format(digits) for digits in (123, 257, 311, 498)), last]
    frame = pd.DataFrame({"x": list(map(float, x)), "y": [1, 3, 2, 5, 4]})
    result = run(frame.assign(x=x).to_csv(index=False), "--json", formula="y ~ x")
    assert_fits_like(result, frame, "y ~ x")


@pytest.mark.parametrize(
    ("header", "formula", "expected"),
    [
        ("Größe,KIND,Y", "y ~ . - kind", "y ~ Größe"),
        ("größe,y2,y", "y ~ C(y2, Treatment('b'))", "y ~ C(y2, Treatment('b'))"),
        ("sum,kind,y", "y ~ C(kind, Sum)", "y ~ C(kind, Sum)"),
        ("Y,kind,y", "y ~ Y", "y ~ Y"),
    ],
)
def test_only_absent_names_are_matched_without_case(run, header, formula, expected):
    frame = FRAME.set_axis([*header.split(",")[:2], "y"], axis=1)
    result = run(TABLE.replace("größe,kind,y", header), "--json", formula=formula)
    assert_fits_like(result, frame, expected)


def test_columns_that_are_not_used_may_hold_anything(run):
    frame = FRAME.assign(doubtful="1,200", mixed=["1.5", *["2,5 mg"] * (len(FRAME) - 1)])
    assert_fits_like(run(frame.to_csv(index=False), "--json"), FRAME)


def test_a_workbook_gives_its_first_sheet_or_the_one_named(run, tmp_path):
    other = FRAME.assign(y=FRAME.y**2 / 7)
    first, second = ([["Study"], [], list(f), *f.to_numpy()] for f in (FRAME, other))
    path = workbook(tmp_path / "data.XLSX", raw=first, squared=second)
    result = run(path, "--json")
    assert_fits_like(result, FRAME)
    assert "'raw', 'squared'. The first is read" in result[2]
    assert_fits_like(run(path, "--json", "--sheet", "squared", "--decimal", ","), other)
    assert "use --sheet" in run(path, formula="y ~ elsewhere")[2]
    assert "one of 'raw', 'squared'" in run(path, "--sheet", "Sheet1")[2]


def test_a_workbooks_dates_truths_and_errors(run, tmp_path):
    days = [datetime.date(2024, 1, day) for day in (1, 1, 2, 2, 2)]
    rows = zip(days, [True, False, True, False, True], [2, 1, 6, 3, "#DIV/0!"])
    path = workbook(tmp_path / "data.xlsx", only=[["day", "wet", "y"], *rows])
    found = means(run(path, "--json", formula="y ~ C(day) + wet"))
    assert [found["C(day)[T.2024-01-02]"], found["wet"]] == pytest.approx([3, 2])


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("x\n1,5\n\n2\n\n", [4, None, 5]),
        ("x\n1.5\n#N/A\n2\n", [4, None, 5]),
        ("Predict y from x\nX;id\n1,5;a\n;b\n", [4, None]),
        ("id x\n# two rows only\na 1.5\nb 2\n", [4, 5]),
        ("x,y\n2,unknown\n", [5]),
        ("x\n1,250\n", [3.5]),
    ],
)
def test_new_rows_have_their_own_dialect_and_keep_their_places(run, tmp_path, new, expected):
    (tmp_path / "new.csv").write_text(new)
    flags = "--skip-rows", 1, "--json", "--sigma", 1, "--predict", tmp_path / "new.csv"
    out = run("Title\nx;y\n0,5;2\n1;3\n3;7\n", *flags, formula="y ~ x")[1]
    assert [row["mean"] for row in json.loads(out)["predictions"]] == pytest.approx(expected)


def test_labels_stay_labels_in_new_rows(run, tmp_path):
    (tmp_path / "new.csv").write_text("g\n01\nNA\n")
    text = "g,y\n01,1\nNA,5\nEU,9\nAS,3\nAS,4\n"
    out = run(text, "--json", "--na", "", "--predict", tmp_path / "new.csv", formula="y ~ g")[1]
    assert [row["mean"] for row in json.loads(out)["predictions"]] == pytest.approx([1, 5])


def random_table(rng, n):
    frame = pd.DataFrame({"y": rng.normal(size=n), "dose": rng.normal(size=n) * 1e3})
    frame = frame.round(int(rng.choice([1, 2, 4, 12])))
    frame["site id"] = np.resize(["a", "y", "New York", "b, c; d|e", 'say "x"'], n)
    frame["wet"], frame["count"] = np.resize([True, False], n), rng.integers(-9, 9, n)
    frame["note (a; b)"] = rng.choice(["1,5", "2.5", "dose", "two words"], n)
    frame.loc[rng.integers(n), "dose"] = np.nan
    return frame[rng.permutation(frame.columns)]


def save_somehow(frame, stem, rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    header = list(map(pick(str, str.upper, str.title), frame.columns))
    above = pick([], ["Effect of dose on y"], ["# y: yield", "# dose, in mg"], ["Trial 7", ""])
    if rng.random() < 0.15:
        rows = [*([line] for line in above), header, *frame.to_numpy()]
        return workbook(stem.with_suffix(".xlsx"), data=rows)
    sep, end = pick(",", ";", "\t", "|", " "), pick("\n", "\r\n", "\r")
    text = frame.to_csv(
        header=header,
        index=pick(True, False),
        index_label=False if sep != "," else None,
        sep=sep,
        decimal=pick(".", ","),
        na_rep="NA" if sep == " " or frame.columns[-1] == "dose" else pick("", "NA", "#N/A"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        lineterminator="\n",
    )
    lines = [*above, *text.splitlines(), *pick([], [""], ["# end"])]
    path = stem.with_suffix(pick(".csv", ".txt"))
    path.write_bytes(end.join(lines).encode(pick("utf-8", "utf-8-sig")))
    return path


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_gives_the_fit_in_memory(run, tmp_path, seed):
    rng, formula = np.random.default_rng(seed), "y ~ dose + `site id` + wet + count"
    data, new = random_table(rng, rng.integers(15, 30)), random_table(rng, 6).drop(columns="y")
    paths = save_somehow(data, tmp_path / "data", rng), save_somehow(new, tmp_path / "new", rng)
    result = run(paths[0], "--json", "--predict", paths[1], formula=formula)
    document, fit = assert_fits_like(result, data, formula)
    predictions = pd.DataFrame(document["predictions"], dtype=float)
    np.testing.assert_allclose(predictions, fit.predict(new), rtol=1e-10)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_damaged_file_gives_a_fit_or_a_message(run, tmp_path, suffix):
    rng, path = np.random.default_rng(0), tmp_path / f"damaged{suffix}"
    whole = TABLE.encode()
    if suffix == ".xlsx":
        whole = workbook(path, data=[list(FRAME), *FRAME.to_numpy()]).read_bytes()
    for _ in range(25):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(len(whole), size=2)] = rng.choice(list(b',;"\n\r\t #e-\0\xff'), 2)
        path.write_bytes(damaged.tobytes())
        status, out, err = run(path)
        assert (status, "rows used" in out, "conjugate-lm: " in err) in [(0, 1, 0), (2, 0, 1)]
