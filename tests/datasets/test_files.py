import csv
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_classhard.datasets import Input, _folders, _formats, load_source
from tests.samples import DATA, SAVED_AS, penguins

CLEAN = (DATA / "penguins.csv").read_text()


def load(tmp_path, text, target="y", **options):
    (path := tmp_path / "table[1].csv").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )
    return load_source(path, target, **options)


def assert_penguins(source):
    X, y = penguins()
    expected = X.astype(dict.fromkeys(X, float) | {"island": "category", "sex": "category"})
    pd.testing.assert_frame_equal(
        source.X, expected, check_index_type=False, check_categorical=False
    )
    assert_array_equal(source.y, y)


@pytest.mark.parametrize("way", SAVED_AS)
def test_any_way_of_saving_gives_the_clean_table(way, tmp_path):
    assert_penguins(load(tmp_path, SAVED_AS[way](CLEAN), "SPECIES "))


def test_tabs_without_quoting_lose_no_row(tmp_path):
    source = load(tmp_path, 'x\tnote\t"y"\n1\t"\ta\n2\t"Big" Joe\tb\n4\t"\ta\n')
    assert source.X["note"].tolist() == ['"', '"Big" Joe', '"']


def test_a_title_that_looks_like_a_header_and_codes_that_look_like_decimals(tmp_path):
    source = load(tmp_path, 'Penguins, Palmer, 2007\nx,codes,y\n7.805,"1,2",a\n8.100,"1,3",b\n')
    assert source.X["x"].tolist() == [7.805, 8.1]


def test_parquet_and_workbooks(tmp_path):
    table = pd.read_csv(DATA / "penguins.csv")
    table.to_parquet(tmp_path / "p.parquet")
    assert_penguins(load_source(tmp_path / "p.parquet", "species"))
    whole = (tmp_path / "p.parquet").read_bytes()
    (tmp_path / "p.parquet").write_bytes(whole[:4] + bytes(40) + whole[44:])
    with pytest.raises(ValueError, match=r"p\.parquet cannot be read"):
        load_source(tmp_path / "p.parquet", "species")
    with pd.ExcelWriter(tmp_path / "p.XLSX", engine="openpyxl") as book:
        table.to_excel(book, sheet_name="Data", startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Penguins"
        table.head().to_excel(book, sheet_name="Old")
    assert_penguins(load_source(tmp_path / "p.XLSX", "species", sheet="data"))
    with pytest.raises(ValueError, match="sheets 'Data', 'Old'"):
        load_source(tmp_path / "p.XLSX", "species")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234,5", "2", "-"], {}, [1234.5, 2, np.nan]),
        (["$1,234.50", "(2)", "\u22123%"], {}, [1234.5, -2, -3]),
        (["1,234", "987", "n/a"], {"decimal": "."}, [1234, 987, np.nan]),
        (["1,234", "987", "1e-2"], {"decimal": ","}, [1.234, 987, 0.01]),
        (["1.234", "987", "1 000"], {"decimal": "."}, [1.234, 987, 1000]),
        (
            ["02/01/2024", "13/01/2024", ""],
            {},
            pd.to_datetime(["2024-01-02", "2024-01-13", None], utc=True),
        ),
        (
            ["2024-01-02", "2024/01/03", ""],
            {},
            pd.to_datetime(["2024-01-02", "2024-01-03", None], utc=True),
        ),
        (
            ["28-Mar-20", "01-Apr-20", ""],
            {},
            pd.to_datetime(["2020-03-28", "2020-04-01", None], utc=True),
        ),
        (
            ["1/24/13 7:12", "12/1/13 19:05", ""],
            {},
            pd.to_datetime(["2013-01-24 07:12", "2013-12-01 19:05", None], utc=True),
        ),
        (
            ["24.01.13 7:12:30 AM", "01.12.13 7:05:00 PM", ""],
            {},
            pd.to_datetime(["2013-01-24 07:12:30", "2013-12-01 19:05:00", None], utc=True),
        ),
        (["AA", "Aa", "aa"], {}, ["AA", "Aa", "aa"]),
        (["\u20b9500", "R$ 1'200", "3"], {}, [500.0, 1200, 3]),
        (["Red ", "red", "None"], {}, ["Red", "Red", "None"]),
    ],
)
def test_cells(cells, options, expected, tmp_path):
    text = "x;y\n" + "".join(f"{cell};{label}\n" for cell, label in zip(cells, "aba", strict=True))
    assert list(map(str, load(tmp_path, text, **options).X["x"])) == list(
        map(str, pd.Series(expected))
    )


@pytest.mark.parametrize("last", [">3", "4+", "4 or more", "#REF!"])
def test_a_rare_open_level_is_a_category_and_a_rare_word_an_error(last, tmp_path):
    table = pd.DataFrame({"rooms": [1, 2, 3] * 33 + [last], "y": ["a", "b"] * 50})
    if last == "#REF!":
        with pytest.raises(ValueError, match="data row 100 has '#REF!'"):
            load(tmp_path, table.to_csv(index=False))
    else:
        assert set(load(tmp_path, table.to_csv(index=False)).X["rooms"]) == {"1", "2", "3", last}


def test_labels_named_na_are_classes_and_empty_ones_are_set_aside(tmp_path):
    source = load(tmp_path, "x,Class\n1,NA\n2,None\n3,\n5,NA\n7,a\n8,A\n", None)
    assert source.y.tolist() == ["NA", "None", "NA", "a", "A"]
    assert source.rows.index.tolist() == [0, 1, 3, 4, 5]
    assert "Set aside 1 row without a label." in source.notes
    assert load(tmp_path, "x,y\n1,1.0\n2,NA\n3,0\n4,1\n").y.tolist() == ["1", "0", "1"]


def test_identifiers_are_set_aside_and_measurements_kept(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"n": np.arange(100) * 5, "userID": rng.permutation(10**4)[:100], "unit": "cm"}
    )
    table["name"], table["paid"] = [f"row {i}" for i in range(100)], rng.permutation(10**5)[:100]
    table["shop_id"], table["y"], table["leak"] = np.arange(100) % 7, ["a", "b"] * 50, [0, 1] * 50
    source = load(tmp_path, table.to_csv())
    assert source.X.dtypes.astype(str).to_dict() == {
        "paid": "float64",
        "shop_id": "category",
        "leak": "float64",
    }
    assert re.search("'unnamed 0', 'n', 'userID', 'name'.*'unit'", " ".join(source.notes))
    assert list(load(tmp_path, table.to_csv(), drop=["LEAK"]).X) == ["paid", "shop_id"]


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("", "y", "is empty"),
        ("x,y\n1,a\n".encode("utf-16-le"), "y", "NUL characters"),
        ("x,y\n", "y", "no rows"),
        ("x,y\n1,é\n".encode("cp1252"), "y", "--encoding"),
        (CLEAN, None, "--target, such as 'species'"),
        (CLEAN, "kind", "'kind' is not a column"),
        (CLEAN.replace("36.7,", "36.7mm,", 1), "species", "data row 5 has '36.7mm'"),
        (CLEAN.replace("Torgersen", "Tor,gersen", 1), "species", "under no heading"),
        (CLEAN.replace("36.7,", "", 1), "species", "Data row 5, starting 'Adelie', has 7 cells"),
        (CLEAN.partition("\n")[2], "Adelie", "looks like data"),
        (CLEAN.replace("2007", "oops", 1), "species", "data row 1 has 'oops'"),
        (CLEAN.replace("year", "sex"), "species", "repeats 'sex'"),
        (CLEAN.replace("Dream", '"Dream', 1), "species", "unclosed quote"),
        ("x;y\n1,234;a\n987;b\n", "y", "--decimal"),
        ("x;y\n1.234;a\n987;b\n", "y", "--decimal"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "y", "day or its month"),
        ("x,y\ninf,a\n1,b\n", "y", "infinite"),
        ("x,y\n1,a\n1,b\n", "y", "No feature is left"),
        ("x,y\n1,\n2,\n", "y", "'y' holds no labels"),
        ("x,town,y\n1.5,Ely, UK,a\n2.5,Rye, UK,b\n", "y", "4 cells where the header has 3"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_tables(text, target, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text, target)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_classhard.datasets._files.MOST_BYTES", 99)
    with pytest.raises(ValueError, match="the limit for a table"):
        load(tmp_path, CLEAN)
    monkeypatch.setattr(_folders, "MOST_IMAGES", 0)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.png").touch()
    with pytest.raises(ValueError, match="1 files; the limit"):
        load_source(tmp_path)


def test_arrays(tmp_path):
    path, X = tmp_path / "a.npz", np.eye(4)
    np.savez(
        path,
        x_train=X,
        y_train=[[0], [1], [0], [1]],
        x_test=X[:2],
        y_test=[1, 0],
        class_names=["p", "q"],
    )
    source = load_source(path)
    assert (source.y.tolist(), source.test[1].tolist()) == (list("pqpq"), list("qp"))
    for arrays, message in (
        ({"data": X}, "needs X and y"),
        ({"X": X, "y": np.array([{}] * 4)}, "Python objects"),
        ({"X": X, "y": 3}, "one label for each of 4 rows"),
        ({"X": X * 1j, "y": range(4)}, "real numbers"),
        ({"X": X, "y": range(4), "class_names": "p q r s"}, "class_names"),
        ({"X": X, "y": range(4), "class_names": list("ppqr")}, "a different name"),
        ({"X": X, "y": range(4), "X_test": X[:, :2], "y_test": range(4)}, "rows of X_test"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            load_source(path)


def test_damaged_archives_are_named(tmp_path):
    path, rng = tmp_path / "a.npz", np.random.default_rng(0)
    np.savez_compressed(path, X=np.arange(60.0).reshape(20, 3), y=np.arange(20) % 2)
    whole = path.read_bytes()
    for start in range(0, len(whole) - 30, 7):
        path.write_bytes(whole[:start] + rng.bytes(30) + whole[start + 30 :])
        try:
            outcome = load_source(path).X.sum()  # damage to a part that is never read does no harm
        except ValueError as error:
            outcome = str(error)
        assert outcome == 1770 or "a.npz" in outcome


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("name", [None, "batch"])
def test_a_saved_index_is_no_feature_even_if_it_repeats(name, suffix, tmp_path):
    table = pd.DataFrame({"x": np.arange(30) / 7, "label": list("abc") * 10}, np.arange(30) % 3)
    path = tmp_path / f"t{suffix}"
    if suffix == ".parquet":
        table.rename_axis(name).to_parquet(path)
    else:  # a named index is a plain column there, but one that was saved twice is not
        table.rename_axis(name and "Unnamed: 0").to_csv(path)
    source = load_source(path)
    assert list(source.X) == ["x"]
    assert source.rows.iloc[:3, 0].astype(str).tolist() == ["0", "1", "2"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_single_quotes(separator, quoting, tmp_path):
    towns = [f"Ely{separator} Cambs", "Bath", f"Rye{separator} Kent"] * 4
    table = pd.DataFrame({"x": np.arange(12) / 4, "town": towns, "y": ["a", "b"] * 6})
    source = load(
        tmp_path, table.to_csv(index=False, sep=separator, quotechar="'", quoting=quoting)
    )
    assert source.X.to_dict("list") == table.drop(columns="y").to_dict("list")
    assert source.y.tolist() == table["y"].tolist()


def test_apostrophes_are_no_quotes(tmp_path):
    source = load(tmp_path, "era,height,y\n'80s,5',a\n'90s,6',b\n'80s,6',a\nO'Neil,5',b\n")
    assert source.X["era"].tolist() == ["'80s", "'90s", "'80s", "O'Neil"]


def test_codes_may_be_long_or_hold_letters(tmp_path):
    lines = [f"{10**18 + i % 3},{i % 15 or '7b'},{i / 3},{i % 2}\n" for i in range(60)]
    source = load(tmp_path, "shop_id,Speaker,x,y\n" + "".join(lines))
    assert source.X.select_dtypes("category").nunique().to_dict() == {"shop_id": 3, "Speaker": 15}


def test_odd_labels_are_noted(tmp_path):
    source = load(tmp_path, "x,y\n1,up\n2,down\n3,down.\n5,?\n")
    assert re.search(r"'down\.'.*one class.*'\?'.*no label", " ".join(source.notes))


def test_a_new_format_needs_only_a_reader_in_the_table(tmp_path, monkeypatch):
    def read_json(path, options):
        return Input(path.name, pd.read_json(path))

    monkeypatch.setitem(_formats.TABLE_READERS, ".json", read_json)
    pd.read_csv(DATA / "penguins.csv").to_json(tmp_path / "p.json", orient="records")
    assert_penguins(load_source(tmp_path / "p.json", "species"))
    with pytest.raises(ValueError, match=r"must end in .*\.json"):
        load_source(__file__)


@pytest.mark.parametrize("columns", [["label", "text"], ["text", "label"]])
def test_tabs_with_line_breaks_in_quoted_texts(tmp_path, columns):
    texts = [f"please look at order {row} again" + "\nThanks" * (row % 5 == 4) for row in range(40)]
    table = pd.DataFrame({"label": ["a", "b"] * 20, "text": texts})
    table[columns].to_csv(tmp_path / "mails.tsv", sep="\t", index=False)
    assert load_source(tmp_path / "mails.tsv").X.tolist() == texts


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_quotes_that_are_escaped_by_backslashes(separator, tmp_path):
    rows = [('"a \\"big\\", red one"', "a"), ('"12\\""', "b"), ('"C:\\new"', "a")]
    text = "".join(separator.join(row) + "\n" for row in [("note", "y"), *rows])
    assert load(tmp_path, text).X["note"].tolist() == ['a "big", red one', '12"', "C:\\new"]


def test_a_backslash_may_end_a_quoted_cell(tmp_path):
    source = load(tmp_path, 'drive,y\n"C:\\",a\n"D:\\",b\n"C:\\",a\n')
    assert source.X["drive"].tolist() == ["C:\\", "D:\\", "C:\\"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("last", ["plain words", 'a "quoted" word', "yes, and\nno"])
def test_quotations_in_early_cells_are_no_quote_marks(last, separator, tmp_path):
    texts = [f"the parcel number {row} came late" for row in range(2000)]
    texts[:3], texts[-1] = ["'never again'", "'fine'", "'so so'"], last
    table = pd.DataFrame({"text": texts, "y": ["a", "b"] * 1000})
    assert load(tmp_path, table.to_csv(index=False, sep=separator)).X.tolist() == texts


def test_a_header_without_rows_may_be_allowed(tmp_path):
    (path := tmp_path / "a.csv").write_text("row,action\n")
    table = _formats.read_table(path, _formats.ReadOptions(may_be_empty=True)).columns
    assert (list(table), len(table)) == (["row", "action"], 0)


def test_each_file_has_its_own_decimal_mark_and_is_named_in_errors(tmp_path):
    (test := tmp_path / "later.csv").write_text("x;y\n0,5;a\n2,25;b\n")
    training = "x,y\n1.5,a\n2.5,b\n"
    assert load(tmp_path, training, test=test).test[0]["x"].tolist() == [0.5, 2.25]
    test.write_text("x;y\n0,5;a\nbroken;b\n")
    with pytest.raises(ValueError, match=r"later\.csv holds 'broken'"):
        load(tmp_path, training, test=test)


def test_names_of_splits_need_a_heading_that_says_so_or_a_plain_spelling(tmp_path):
    rows = "".join(f"{row / 7},{['Training', 'Testing'][row % 2]},{row % 3}\n" for row in range(30))
    assert load(tmp_path, "x,team,y\n" + rows).test is None
    assert len(load(tmp_path, "x,split,y\n" + rows).test[1]) == 15


@pytest.mark.parametrize(("gap", "classes"), [(8, {"hod", "hOd"}), (0, {"hod"})])
def test_labels_that_differ_in_case_are_merged_only_if_their_rows_are_alike(gap, classes, tmp_path):
    is_capital = np.arange(90) % 3 == 0
    x = np.random.default_rng(0).normal(size=90) + gap * is_capital
    table = pd.DataFrame({"x": x, "y": np.where(is_capital, "hOd", "hod")})
    assert set(load(tmp_path, table.to_csv(index=False)).y) == classes


def test_a_common_word_among_a_few_numbers_is_a_category(tmp_path):
    years = [*map(str, range(1, 16)), *["some"] * 10] * 4
    table = pd.DataFrame({"years": years, "x": np.arange(100) / 7, "y": ["a", "b"] * 50})
    assert load(tmp_path, table.to_csv(index=False), "y").X["years"].astype(str).tolist() == years
