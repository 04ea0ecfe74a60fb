"""Read the numbers, dates and words that cells of text spell."""

import json
import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._data import fold_case, holds_objects
from ._input import Input
from ._roles import is_named_like_a_code, is_prose

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?")
_NO_NUMBER = (*MISSING, "none", "-", "\u2013", "\u2014", "--", ".", "missing", "unknown")
_UNITS_AND_SPACES = "^[a-z]{1,2}\\$|[%$£¥\u20a0-\u20bf\\s\u00a0\u202f]"
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%d %b %y")
# The pattern of a number under each decimal mark. The other mark may group thousands.
NUMBER = {
    point: rf"[+-]?(([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d+)(\{point}\d*)?|\{point}\d+)(e[+-]?\d+)?"
    for point, group in (".,", ",.")
}
_PLAIN_NUMBER = r"(-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?)?"
_MEASUREMENT = r"([+-]?\d[\d.,]*) ?([A-Za-z°µ][A-Za-z/²³]{0,5})"
_BOUND = r"(?i)([<>]=?|[≤≥]) ?\d+$|\d+ ?(\+|or more)$"
_FEWEST_CLOCK_TIMES = 100
CLOCK = r"(?i)^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?(?:([ap])\.?m\.?)?$"
_TRUTHS = {"true": 1.0, "false": 0.0}
_MEND = "Mend or empty that cell, or leave the column out (--drop)."


@dataclass
class _Cells:
    """One input's cells of a column, and the values of their distinct `texts` in each style.

    A style is a decimal mark or a format of dates. It is listed only if it fits every cell.
    """

    source: Input
    column: pd.Series
    texts: pd.Index
    codes: np.ndarray
    readings: dict[str, pd.Index]

    @property
    def where(self) -> str:
        return f"{self.column.name!r} of {self.source.name}"

    @property
    def is_empty(self) -> bool:
        return all(text.lower() in _NO_NUMBER for text in self.texts)


def parse_columns(
    inputs: Sequence[Input], tables: Sequence[pd.DataFrame], decimal: str | None
) -> list[pd.DataFrame]:
    """Return some rows and columns of each input, with the texts that spell values as those values.

    Each input is read in its own style. Only where it does not show its style do the others count.
    `decimal` is the decimal mark, or None to go by the cells.
    """
    found = [
        _list_texts(source, table, decimal) for source, table in zip(inputs, tables, strict=True)
    ]
    shown = [_find_sure_styles(columns.values()) for columns in found]
    parsed = []
    for table, columns, own_styles in zip(tables, found, shown, strict=True):
        values = {}
        for name, cells in columns.items():
            # The training rows say what a column holds.
            leader = found[0].get(name)
            holds_words = not leader.readings if leader else tables[0][name].dtype.kind == "O"
            if holds_words or (cells is leader and cells.is_empty):
                values[name] = _read_words(cells)
            else:
                chosen = _choose_reading(cells, own_styles, set().union(*shown))
                values[name] = pd.Series(chosen[cells.codes], table.index)
        parsed.append(pd.DataFrame(dict(table.items()) | values, table.index) if values else table)
    return parsed


def _list_texts(source: Input, table: pd.DataFrame, decimal: str | None) -> dict[Hashable, _Cells]:
    """Return the columns of strings that may spell something else, or may be missing."""
    texts = {name: column for name, column in table.items() if _may_spell_values(column)}
    typed = [name for name, kind in table.dtypes.items() if kind.kind in "iuf"]
    unparsed = [column for name, column in texts.items() if name in source.unparsed]
    strings = {name: column for name, column in texts.items() if name not in source.unparsed}
    # Where every number is stored as a string, fractions included, that type says nothing.
    has_numbers = bool(typed) or any(map(_are_plain_numbers, unparsed))
    if not has_numbers and any(map(_spells_fractions, strings.values())):
        strings = {}
    return {
        name: _list_readings(source, column, decimal, is_declared=name in strings)
        for name, column in texts.items()
    }


def _spells_fractions(column: pd.Series) -> bool:
    return bool(column.astype("string").str.fullmatch(r"-?\d+[.,]\d+").any())


def _may_spell_values(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("mixed", "mixed-integer", "time"):  # such as numbers among words
        return not holds_objects(column)
    # Most columns hold plain numbers, which take less time to recognise than prose does.
    return kind == "string" and (_are_plain_numbers(column) or not is_prose(column))


def _are_plain_numbers(texts: pd.Series | pd.Index) -> bool:
    return bool(texts.str.fullmatch(_PLAIN_NUMBER, na=True).all())


def _list_readings(
    source: Input, column: pd.Series, decimal: str | None, *, is_declared: bool
) -> _Cells:
    codes, texts = pd.factorize(column.astype("string").fillna("").astype(str).str.strip())
    cells = _Cells(source, column, texts, codes, {})
    if _holds_codes(cells, is_declared=is_declared):
        return cells
    if _are_plain_numbers(texts):
        cells.readings = _read_numbers(texts, decimal)
    else:
        cells.readings = _read_truths(texts) or _read_formatted_numbers(_strip_unit(cells), decimal)
    cells.readings = cells.readings or _read_clock(cells) or _read_dates(cells)
    if not cells.readings and not is_named_like_a_code(column.name):  # 1041 and 1041b are codes
        _refuse_numbers_with_stray_words(cells)
    return cells


def _holds_codes(cells: _Cells, *, is_declared: bool) -> bool:
    """Whether a column's digits stand for things, so that they must stay as they are written."""
    name, texts = cells.column.name, cells.texts
    if is_named_like_a_code(name) and texts.str.fullmatch(r"\d{16,}").any():
        return True  # floating-point numbers would not tell these apart
    if not is_declared or pd.api.types.infer_dtype(cells.column) != "string":
        return False
    # Whoever stores whole numbers as strings means them as codes, unless a cell such as "1.5",
    # "-3", "1,200" or "?" shows that these are amounts.
    is_whole = texts.str.fullmatch(r"\d+([eE]\d+)?")
    others = texts[~is_whole & (texts != "")]
    are_amounts = _spells_a_number(others).any() or others.str.lower().isin(_NO_NUMBER).any()
    return bool(is_whole.any() and not are_amounts)


def _find_sure_styles(columns: Iterable[_Cells]) -> set[str]:
    """Return the styles of the columns that only one style fits."""
    return {next(iter(cells.readings)) for cells in columns if len(cells.readings) == 1}


def _choose_reading(cells: _Cells, own_styles: set[str], all_styles: set[str]) -> pd.Index:
    """Return the values in the style that the input uses, or raise if that is unclear."""
    if not cells.readings:
        raise ValueError(
            f"Column {cells.where} holds {_first_word(cells)!r}, where the training rows hold "
            f"numbers or dates. {_MEND}"
        )
    first, *_, last = [*cells.readings.values()] * 2
    differs = np.flatnonzero((first != last) & first.notna())
    if not len(differs):
        return _check_finite(first, cells)
    # Where commas part the cells, points are decimal. Between tabs they are unless some are absent.
    separator, known = cells.source.separator, cells.texts[first.notna()]
    has_points = separator == "," or (
        separator != ";" and known.str.contains(".", regex=False).all()
    )
    usual = {"."} if has_points and not known.str.contains(",").any() else set()
    is_sure = separator == "," and cells.column.name in cells.source.unparsed
    for styles in (usual if is_sure else set(), own_styles, usual, all_styles):
        fitting = styles & cells.readings.keys()
        if len(fitting) == 1:
            return _check_finite(cells.readings[fitting.pop()], cells)
    doubt = f"In column {cells.where}, {cells.texts[differs[0]]!r} may have"
    if isinstance(first, pd.DatetimeIndex):
        raise ValueError(
            f"{doubt} its day or its month first. Write dates as YYYY-MM-DD, or leave the column "
            "out (--drop)."
        )
    raise ValueError(
        f"{doubt} decimals or thousands. Say which mark is the decimal one: --decimal . or "
        "--decimal ,"
    )


def _check_finite(values: pd.Index, cells: _Cells) -> pd.Index:
    if values.dtype.kind == "f" and np.isinf(values).any():
        cell = cells.texts[np.isinf(values)][0]
        raise ValueError(f"Column {cells.where} holds {cell!r}, which is infinite.")
    return values


def _first_word(cells: _Cells) -> str:
    is_word = ~_spells_a_number(cells.texts) & ~cells.texts.str.lower().isin(_NO_NUMBER)
    return cells.texts[int(np.argmax(is_word))]


def _read_words(cells: _Cells) -> pd.Series:
    """Return the texts with NaN for a missing one. Lists that are written as JSON become lists."""
    texts = cells.texts.to_numpy(object, copy=True)
    texts[cells.texts.str.lower().isin(MISSING)] = np.nan
    is_list = cells.texts.str.fullmatch(r"\[\s*-?\d[\d\s.,eE+-]*\]")
    if len(texts) > 10 and is_list.mean() > 0.5:
        for place in np.flatnonzero(is_list):
            try:
                texts[place] = json.loads(texts[place])
            except ValueError:
                texts[place] = []
    return pd.Series(texts[cells.codes], cells.column.index, object)


def _read_truths(texts: pd.Index) -> dict[str, pd.Index]:
    words = texts.str.lower()
    if words.isin(_TRUTHS).any() and words.isin([*_TRUTHS, *MISSING]).all():
        return {"true or false": pd.Index([_TRUTHS.get(word, np.nan) for word in words])}
    return {}


def _strip_unit(cells: _Cells) -> pd.Index:
    """Remove the unit from measurements that all have the same, as "39.1 mm" has."""
    texts = cells.texts
    if not texts[:100].str.fullmatch(_MEASUREMENT).any() or is_named_like_a_code(cells.column.name):
        return texts
    numbers, units = (part for _, part in texts.str.extract(f"^{_MEASUREMENT}$").items())
    has_one_unit = units.nunique() == 1 and numbers.nunique() > 10
    if has_one_unit and texts[numbers.isna()].str.lower().isin(_NO_NUMBER).all():
        return pd.Index(numbers.fillna(""))
    return texts


def _strip_formatting(texts: pd.Index) -> pd.Index:
    """Remove currencies, percent signs and spaces, and write (5) and 5- as -5."""
    plain = texts.astype(str).str.lower().str.replace(_UNITS_AND_SPACES, "", regex=True)
    plain = plain.str.replace("['\u2019](\\d{3})", r"\1", regex=True).str.replace("\u2212", "-")
    return plain.str.replace(r"^\((.+)\)$|^(\d.*)-$", r"-\1\2", regex=True)


def _read_formatted_numbers(texts: pd.Index, decimal: str | None) -> dict[str, pd.Index]:
    plain = _strip_formatting(texts)
    return _read_numbers(plain.where(~plain.isin(_NO_NUMBER), ""), decimal)


def _read_numbers(texts: pd.Index, decimal: str | None) -> dict[str, pd.Index]:
    """Return the values under each decimal mark that fits every text that is not empty."""
    readings = {}
    for point in decimal or ".,":
        if texts.str.fullmatch(f"({NUMBER[point]}|[+-]?inf)?").all():
            digits = texts.str.replace("." if point == "," else ",", "").str.replace(",", ".")
            cells = digits.to_numpy(object)
            readings[point] = pd.Index(np.where(cells == "", "nan", cells).astype(np.float64))
    return readings


def _read_clock(cells: _Cells) -> dict[str, pd.Index]:
    """Return times of day as hours since midnight, so that 18:30 and 6:30 PM are 18.5."""
    words = cells.texts.str.lower()
    is_given, fits = ~words.isin(_NO_NUMBER), words.str.match(CLOCK)
    if fits.sum() <= 0.8 * is_given.sum():
        return {}
    if (is_given & ~fits).any():
        if fits.sum() < _FEWEST_CLOCK_TIMES:  # a few slots beside "closed" are categories
            return {}
        stray = cells.texts[is_given & ~fits][0]
        raise ValueError(f"Column {cells.where} holds times of day, but also {stray!r}. {_MEND}")
    parts = words.str.extract(CLOCK)
    hours, minutes, seconds = (parts[place].astype(float) for place in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["p"]))
    return {"clock": pd.Index(hours + minutes / 60 + seconds.fillna(0) / 3600)}


def _read_dates(cells: _Cells) -> dict[str, pd.Index]:
    """Return the dates in each format that fits every cell."""
    given = cells.texts.where(~cells.texts.str.lower().isin(_NO_NUMBER))
    first, n_given = given.dropna().min(), given.notna().sum()
    if not n_given or not re.fullmatch(r".{0,12}\d\d?\W.{2,30}\d.{0,8}", first):
        return {}
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(first, dayfirst=order) for order in (False, True)}
    styles = sorted(guesses - {None}) or _list_short_year_styles(first)
    if re.match(r"\d{4}[-/.]\d\d?[-/.]", first):
        styles = ["ISO8601"]
    tried = {
        style: pd.to_datetime(given, format=style, errors="coerce", utc=True) for style in styles
    }
    best = max(tried.values(), key=lambda dates: dates.notna().sum())
    if 0.8 * n_given < best.notna().sum() < n_given:
        stray = given[best.isna() & given.notna()][0]
        raise ValueError(f"Column {cells.where} holds dates, but also {stray!r}. {_MEND}")
    return {style: dates for style, dates in tried.items() if dates.notna().sum() == n_given}


def _list_short_year_styles(example: str) -> list[str]:
    """Return the formats for a year of two digits, which pandas does not guess."""
    clock = ":".join(["", "%M", "%S"][: example.count(":") + 1])
    if clock:
        clock = f" %I{clock} %p" if example.lower().endswith("m") else f" %H{clock}"
    return [date + clock for date in _SHORT_YEARS]


def _spells_a_number(texts: pd.Index) -> np.ndarray:
    """Mark the numbers under the decimal mark that fits most texts."""
    plain = _strip_formatting(texts)
    return max((plain.str.fullmatch(pattern) for pattern in NUMBER.values()), key=np.sum)


def _refuse_numbers_with_stray_words(cells: _Cells) -> None:
    """Raise if a few words would turn a column of numbers into hundreds of categories."""
    fits = _spells_a_number(cells.texts)
    is_stray = ~fits & ~_strip_formatting(cells.texts).isin(_NO_NUMBER)
    share = is_stray[cells.codes].mean()
    # A few dozen numbers beside a common word, such as 1 to 26 and "some", are categories.
    are_few = fits.sum() > (10 if share < 0.2 else 50) and is_stray.sum() < 0.2 * fits.sum()
    # So are a few levels of which the first or the last is open, such as 1, 2, 3 and >3.
    are_rare = fits.sum() > 2 and share < 0.02 and not cells.texts[is_stray].str.match(_BOUND).all()
    if is_stray.any() and (are_few or are_rare):
        place = int(np.argmax(is_stray[cells.codes]))
        raise ValueError(
            f"Column {cells.where} holds numbers, but data row {cells.column.index[place] + 1} has "
            f"{cells.texts[cells.codes[place]]!r}. {_MEND}"
        )


def list_spellings(words: pd.Series) -> list[list[str]]:
    """Return each set of words that differ only in case or spacing, the commonest first.

    Codes such as AA, Aa and aa are no such set.
    """
    counts = words.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings: dict[str, list[str]] = {}
    for word in counts.index:
        folded = fold_case(word)
        spellings.setdefault(folded if len(folded) > 2 else word.strip(), []).append(word)
    return [each for each in spellings.values() if len(each) > 1]


def merge_spellings(words: pd.Series) -> pd.Series:
    """Give words that differ only in case or spacing the commonest of their spellings."""
    usual = {word: first for first, *others in list_spellings(words) for word in others}
    return words.map(lambda word: usual.get(word, word)) if usual else words
