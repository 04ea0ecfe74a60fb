import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classhard.datasets import load_predictions, load_source, make_dataset

N = 90
CLASSES = np.array(["high", "low", "mid"])
RNG = np.random.default_rng(0)
CODES = RNG.integers(3, size=N)
PROBA = 0.6 * RNG.dirichlet([1, 1, 1], N) + 0.4 * np.eye(3)[CODES]
GUESSES = CLASSES[PROBA.argmax(axis=1)]
SHUFFLE = RNG.permutation(N)
TABLE = pd.DataFrame({"x0": RNG.normal(size=N), "x1": RNG.normal(size=N), "label": CLASSES[CODES]})
OUTPUT = pd.DataFrame({"prediction": GUESSES})


@pytest.fixture
def load(tmp_path):
    """Save a table and predictions, each with its index if that is not the default one."""

    def save(content, path):
        if isinstance(content, np.ndarray):
            np.save(path := path.with_suffix(".npy"), content)
        elif isinstance(content, str):
            path.write_text(content)
        else:
            content.to_csv(path, index=not content.index.identical(pd.RangeIndex(len(content))))
        return path

    def load(output, table=TABLE, **options):
        source = load_source(save(table, tmp_path / "data.csv"), **options)
        n_notes = len(source.notes)
        result = load_predictions(save(output, tmp_path / "own.csv"), source)
        return result, " ".join(source.notes[n_notes:])

    return load


def without_label(table, row):
    return table.assign(label=table["label"].astype(object).mask(table.index == row))


@pytest.mark.parametrize("heading", [None, "row", "Index", "id", "Unnamed: 0"])
@pytest.mark.parametrize("first", [0, 1])
def test_lines_are_matched_by_their_numbers(heading, first, load):
    output = OUTPUT.set_axis(np.arange(N) + first).rename_axis(heading).iloc[SHUFFLE]
    assert_array_equal(load(output)[0], GUESSES)
    for lines in (output, output.drop(first + 40)):
        result, notes = load(lines, without_label(TABLE, 40))
        assert (result.tolist(), notes) == (np.delete(GUESSES, 40).tolist(), "")


@pytest.mark.parametrize("options", [{}, {"drop": ["ticket"]}, {"keep": ["ticket"]}], ids=str)
def test_lines_are_matched_by_an_identifier_even_if_it_is_dropped_or_kept(options, load):
    tickets = 3 * np.arange(N)
    table = TABLE.assign(ticket=[f"{ticket:04}" for ticket in tickets])
    output = pd.DataFrame({"label": GUESSES}, pd.Index(tickets * 1.0, name="Ticket"))
    assert_array_equal(load(output.iloc[SHUFFLE], table, **options)[0], GUESSES)
    with pytest.raises(ValueError, match="lacks '0006'"):
        load(output.set_axis(pd.Index(table["ticket"])).drop("0006"), table, **options)


@pytest.mark.parametrize("empty", [None, 0, 40])
def test_lines_are_matched_by_a_time_of_day_wherever_one_is_missing(empty, load):
    times = ["" if row == empty else f"{8 + row // 60}:{row % 60:02}" for row in range(N)]
    output = OUTPUT.assign(start=times).iloc[SHUFFLE].reset_index(drop=True)
    assert_array_equal(load(output, TABLE.assign(start=times))[0], GUESSES)


def test_identifiers_that_repeat_match_together_or_confirm_the_order(load):
    keys = {"shop_id": np.arange(N) // 9, "till_id": np.arange(N) % 9}
    table, output = TABLE.assign(**keys), OUTPUT.assign(**keys)
    shuffled = output.iloc[SHUFFLE].reset_index(drop=True)
    assert_array_equal(load(shuffled, table)[0], GUESSES)
    assert_array_equal(load(output.drop(columns="till_id"), table)[0], GUESSES)
    with pytest.raises(ValueError, match=r"'shop_id' in own\.csv neither follows"):
        load(shuffled.drop(columns="till_id"), table)


@pytest.mark.parametrize("index", [SHUFFLE, 7 * SHUFFLE], ids=["shuffled", "filtered"])
def test_the_index_of_the_data_is_matched_and_a_fresh_one_is_not(index, load):
    table = TABLE.set_axis(index)
    assert_array_equal(load(OUTPUT.set_axis(index).iloc[::-1], table)[0], GUESSES)
    assert_array_equal(load(OUTPUT.to_csv(), table)[0], GUESSES)


def test_an_index_that_parquet_stores_as_a_range(tmp_path):
    TABLE.to_parquet(tmp_path / "data.parquet")
    OUTPUT.iloc[::-1].to_parquet(tmp_path / "own.parquet")
    source = load_source(tmp_path / "data.parquet")
    assert_array_equal(load_predictions(tmp_path / "own.parquet", source), GUESSES)


def test_test_rows_are_matched_by_their_numbers(tmp_path):
    rows = {"X_train": np.eye(3), "y_train": range(3), "X_test": PROBA, "y_test": CODES}
    np.savez(tmp_path / "a.npz", **rows, class_names=CLASSES[::-1])
    pd.DataFrame(PROBA).iloc[SHUFFLE].to_csv(tmp_path / "own.csv")
    proba = load_predictions(tmp_path / "own.csv", load_source(tmp_path / "a.npz"))
    assert_allclose(proba[CLASSES[::-1]], PROBA)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (OUTPUT.iloc[:-1], "89 predictions, where 90 are needed"),
        (OUTPUT.set_axis(SHUFFLE), "fits the labels far better by position"),
        (OUTPUT.set_axis(SHUFFLE * 2), "cannot be matched"),
        (OUTPUT.set_axis(SHUFFLE // 2).rename_axis("row"), "Column 'row'"),
        (OUTPUT.assign(y_true=TABLE["label"])[::-1].reset_index(drop=True), "another order"),
        (OUTPUT.replace("low", "tiny"), "predicts 'tiny'"),
        (TABLE, "needs a column named prediction"),
        (pd.DataFrame(PROBA, columns=CLASSES).mask(PROBA > 0.9), "lacks a finite score"),
        (PROBA[:, :2], "a column for each of the 3 classes"),
        (PROBA[:, [1, 0, 2]], "sorted order"),
        (np.ones((N, 3, 1)), "needs a label a row"),
        ("prediction\n", "0 predictions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_predictions(output, message, load):
    with pytest.raises(ValueError, match=message):
        load(output)


def test_a_lost_line_is_not_taken_for_the_row_without_a_label(load):
    table = without_label(TABLE, 10)
    for save in (lambda lines: lines, pd.DataFrame.to_csv):
        result, notes = load(save(OUTPUT.drop(10).reset_index(drop=True)), table)
        assert_array_equal(result, np.delete(GUESSES, 10))
        assert "89 predictions for 90 rows" in notes
        with pytest.raises(ValueError, match="last lines are taken to be lost"):
            load(save(OUTPUT.iloc[:-1]), table)


def test_the_heading_0_shifts_no_line(load):
    table, lines = TABLE.assign(label=CODES), [str(code) for code in CODES]
    assert load("\n".join(["0", *lines]), table)[0].tolist() == lines
    with pytest.raises(ValueError, match="shifted by one line"):
        load("\n".join(["0", *lines[:-1]]), table)
    with pytest.raises(ValueError, match="may be a heading or a prediction"):
        load("\n".join(["0", *lines[1:]]), without_label(table, 0))
    with pytest.raises(ValueError, match="91 predictions"):
        load("\n".join(["2", *lines]), table)


@pytest.mark.parametrize("style", ["{}", "p_{}", "proba[{}]", "{} score", "P({})"])
def test_scores_are_matched_by_name(style, load):
    output = pd.DataFrame(PROBA, columns=[style.format(label.title()) for label in CLASSES])
    proba, notes = load(output.iloc[SHUFFLE, ::-1].assign(pred=GUESSES[SHUFFLE], note="-"))
    assert_allclose(proba[CLASSES], PROBA)
    assert notes == ""


@pytest.mark.parametrize(
    ("scores", "note"),
    [
        (100 * PROBA, ""),
        (np.log(PROBA), "softmax"),
        (np.log(PROBA) + 20, "softmax"),
        (PROBA / 2, "sum"),
        (np.round(1e9 * PROBA), "sum"),
    ],
)
def test_other_scores_become_probabilities(scores, note, load):
    for output in (scores, pd.DataFrame(scores, columns=CLASSES)):
        proba, notes = load(output)
        assert_allclose(proba[CLASSES], PROBA, atol=1e-8)
        assert note in notes if note else not notes


def test_sure_scores_under_numbers_lose_no_line(load):
    table, sure = TABLE.assign(label=CODES % 2), np.eye(2, dtype=int)[CODES % 2]
    for scores in (sure, np.where(sure, 0, -np.inf)):
        for headings in ([0, 1], [0.0, 1.0]):
            assert_array_equal(load(pd.DataFrame(scores, columns=headings), table)[0], sure)


def test_unnamed_scores_follow_the_numbers_of_the_classes(load):
    labels = np.arange(N) % 12
    table = TABLE.assign(label=labels + 5)
    for output in (np.eye(12)[labels], pd.DataFrame(np.eye(12)[labels])):
        assert_array_equal(load(output, table)[0].idxmax(axis=1).astype(int), labels + 5)


def test_accents_may_be_stored_apart(load):
    table, output = (
        TABLE.replace("high", "\u00e9lev\u00e9"),
        OUTPUT.replace("high", "e\u0301leve\u0301"),
    )
    assert np.sum(load(output, table)[0] == "\u00e9lev\u00e9") == np.sum(GUESSES == "high")


def test_labels_are_not_overruled_by_scores_or_features(load):
    decided = np.where(PROBA[:, 0] > 0.2, "high", GUESSES)
    result, notes = load(pd.DataFrame(PROBA, columns=CLASSES).assign(prediction=decided))
    assert_array_equal(result, decided)
    assert "Left out the scores" in notes
    table = TABLE.assign(label=CODES % 2)
    result, notes = load(table.assign(y_pred=CODES == 2), table)
    assert (result.tolist(), notes) == (np.where(CODES == 2, "1", "0").tolist(), "")


IS_TEST = np.arange(N) % 3 == 1
SPLIT = TABLE.assign(part=np.where(IS_TEST, "test", "train"))


@pytest.mark.parametrize("is_numbered", [False, True])
@pytest.mark.parametrize("is_whole", [False, True])
@pytest.mark.parametrize("part", ["test", "train", "both"])
def test_lines_for_either_split_or_both_with_or_without_unlabelled_rows(
    part, is_whole, is_numbered, load
):
    table = without_label(without_label(SPLIT, 3), 4)
    is_labelled = table["label"].notna().to_numpy()
    is_listed = (table["part"] == part) | (part == "both")
    lines = OUTPUT[is_listed & (is_labelled | is_whole)]
    lines = lines[::-1].reset_index(names="row") if is_numbered else lines.reset_index(drop=True)
    is_scored = ~IS_TEST if part == "train" else IS_TEST
    assert_array_equal(load(lines, table)[0], GUESSES[is_scored & is_labelled])


@pytest.mark.parametrize("first", [0, 60], ids=["both files", "test file"])
def test_lines_for_a_separate_test_file(first, load, tmp_path):
    without_label(TABLE, 70)[60:].to_csv(tmp_path / "test.csv", index=False)
    for lines in (OUTPUT[first:], OUTPUT[first:].drop(70)):
        result, _ = load(lines.reset_index(drop=True), TABLE[:60], test=tmp_path / "test.csv")
        assert_array_equal(result, np.delete(GUESSES[60:], 10))


def test_lines_with_empty_cells_have_no_prediction(load):
    for output in (OUTPUT, pd.DataFrame(PROBA, columns=CLASSES)):
        result, _ = load(output[10:].reindex(range(N)).reset_index(names="row"))
        assert attach(result).index.tolist() == list(range(10, N))


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_formats_that_declare_their_types(suffix, tmp_path):
    TABLE.assign(id=SHUFFLE + 100).to_csv(tmp_path / "data.csv", index=False)
    output = pd.DataFrame(PROBA, columns=CLASSES).assign(id=SHUFFLE + 100, pred=GUESSES)[::-1]
    path = tmp_path / f"own.{suffix}"
    if suffix == "parquet":
        output.to_parquet(path, index=False)
    else:
        output.to_json(path, orient="records", lines=True)
    assert_allclose(load_predictions(path, load_source(tmp_path / "data.csv")), PROBA, atol=1e-9)


@pytest.mark.parametrize("heading", [[], ["0"], ["score"], ["p_low"]], ids=str)
def test_one_column_serves_two_classes(heading, load):
    table, low = TABLE.replace("mid", "low"), np.where(CODES == 0, 0.1, 0.6) + PROBA[:, 0] / 9
    lines = [*heading, *map(str, low)]
    assert_allclose(load("\n".join(lines), table)[0]["low"], low)
    with pytest.raises(ValueError, match="holds numbers, but data row 90 has '#DIV/0!'"):
        load("\n".join([*lines[:-1], "#DIV/0!"]), table)


def test_identifiers_pick_the_test_rows_from_lines_for_both_files(load, tmp_path):
    table = TABLE.assign(id=[f"r{row}" for row in SHUFFLE])
    table[60:].to_csv(tmp_path / "test.csv", index=False)
    lines = OUTPUT.set_axis(table["id"]).sort_index()
    assert_array_equal(load(lines, table[:60], test=tmp_path / "test.csv")[0], GUESSES[60:])


def test_row_numbers_outweigh_an_identifier_that_repeats(load):
    table = TABLE.assign(patient=np.arange(N) // 6)
    lines = OUTPUT.assign(patient=table["patient"]).rename_axis("row")[::-1]
    lines = lines.sort_values("patient", kind="stable")
    assert_array_equal(load(lines, table, groups="patient")[0], GUESSES)


def attach(predictions, table=TABLE, **options):
    return make_dataset(table, "label", predictions=predictions, **options).predictions


def test_given_labels_are_spelled_as_in_the_data():
    assert attach(np.char.upper(GUESSES)).tolist() == GUESSES.tolist()
    found = attach(CODES.astype(float), TABLE.assign(label=CODES))
    assert (found.dtype, found.tolist()) == (np.int64, CODES.tolist())


def test_given_scores_are_named_by_label_with_classes_without_rows_last():
    given = pd.DataFrame(PROBA / 2, columns=["p_high", "p_low", "p_mid"]).assign(p_apex=0.5)
    found = attach(given.iloc[:, ::-1])
    assert found.columns.tolist() == [*CLASSES, "apex"]
    assert_allclose(found, given)
    found = attach(np.eye(4)[CODES + 1], TABLE.assign(label=CODES + 1))
    assert found.columns.tolist() == [1, 2, 3, 0]


def test_given_logits_become_probabilities():
    dataset = make_dataset(TABLE, "label", predictions=np.log(PROBA))
    assert_allclose(dataset.predictions, PROBA)
    assert "softmax" in dataset.notes[-1]


def test_one_given_column_serves_two_classes():
    table, high = TABLE.replace("mid", "low"), np.where(CODES == 0, 0.8, 0.3)
    for given in (1 - high, pd.Series(high, name="p_high")):
        assert_allclose(attach(given, table)["high"], high)
    with pytest.raises(ValueError, match="for the other class"):
        attach(high, table)
    with pytest.raises(ValueError, match="must hold probabilities"):
        attach(5 * high, table)


@pytest.mark.parametrize("values", [GUESSES, PROBA], ids=["labels", "scores"])
def test_given_predictions_are_indexed_by_the_rows_that_are_scored(values):
    assert_array_equal(attach(values, without_label(TABLE, 4)).index, np.delete(np.arange(N), 4))
    for given in (values, values[IS_TEST]):
        found = attach(given, SPLIT)
        assert_array_equal(found.index, np.flatnonzero(IS_TEST))
        assert_array_equal(found, values[IS_TEST])
    assert_array_equal(attach(values[~IS_TEST], SPLIT).index, np.flatnonzero(~IS_TEST))
    assert attach(pd.DataFrame(values)[10:].reindex(range(N))).index.tolist() == list(range(10, N))


def test_rows_without_an_index_are_known_by_their_numbers(tmp_path):
    SPLIT.to_csv(tmp_path / "data.csv", index=False)
    source = load_source(tmp_path / "data.csv")
    found = make_dataset(source, predictions=OUTPUT[IS_TEST][::-1]).predictions
    assert found.to_dict() == OUTPUT["prediction"][IS_TEST].to_dict()


def test_a_class_that_the_test_rows_lack_may_be_predicted():
    found = attach(["mid"] * 20, X_val=TABLE[CODES < 2][:20].reset_index(drop=True))
    assert found.to_dict() == dict.fromkeys(range(N, N + 20), "mid")


@pytest.mark.parametrize("names", [["c", "a", "b", "unused"], ["2", "0", "1"], ["1", "2", "3"]])
def test_predictions_may_follow_the_numbers_of_the_classes(names, tmp_path):
    np.savez(tmp_path / "a.npz", X=PROBA, y=CODES, class_names=names)
    source, labels = load_source(tmp_path / "a.npz"), np.array(names)[CODES]
    for given in (CODES, labels):
        assert_array_equal(make_dataset(source, predictions=given).predictions, labels)
    for n_columns in (3, len(names)):
        found = make_dataset(source, predictions=np.eye(n_columns)[CODES]).predictions
        assert found.columns.tolist() == sorted(names)[:n_columns]
        assert_array_equal(found.idxmax(axis=1), labels)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (GUESSES[1:], "has 89 rows, where 90 are needed"),
        (np.full((N, 3), np.nan), "only missing values"),
        (np.where(PROBA > 0.9, np.nan, PROBA), "lacks a finite score"),
        (CODES, "predicts"),
        (pd.DataFrame(PROBA, columns=CLASSES).assign(id=range(N)), "must hold probabilities"),
        (pd.DataFrame(PROBA, columns=CLASSES).assign(label=GUESSES), "has text in 'label'"),
        (pd.Series(list(PROBA)), "holds lists"),
        ("own.csv", "load_predictions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_predictions(given, message):
    with pytest.raises(ValueError, match=f"^predictions .*{message}"):
        attach(given)
