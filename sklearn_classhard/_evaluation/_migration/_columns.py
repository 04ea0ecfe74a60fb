"""The rules by which the earlier releases judged a column, where today's differ."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..._data import sample_words
from ..._utils import Marks
from ...datasets import Input, is_named_like_a_code, is_whole
from ...datasets._labels import spell_out
from ...datasets._parsing import CLOCK, MISSING, merge_spellings, parse_columns
from ...datasets._roles import is_named_like_a_key, is_named_like_an_index
from ...datasets._splits import name_split

_MOST_CATEGORIES = 2_000
_MEASUREMENT = r"[+-]?\d[\d.,]* ?[A-Za-z°µ][A-Za-z/²³]{0,5}"
_SHORT_YEAR_AND_TIME = r"\d\d?\W\w{1,3}\W\d\d \d\d?:"
_TEXT = re.compile(
    r"(?i)text|sentence|title|headline|descr|comment|message|review|body|content|question|answer"
    r"|query|tweet|summary|abstract|subject|utterance|feedback"
)
_PERSONAL = re.compile(r"(?i)name|address|street|mail|phone|author|customer|patient|person|user")
_CODE_IN_0_3 = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)($|[\W_]))|[a-z]I[Dd]$")
_SERIAL_IN_0_3 = re.compile(
    r"(?i)((?<!pa)(?<!b)id|no\.?|nr|number|index|idx|row|rownames|#|unnamed \d+|__index.*)$"
)


def read_labels(cells: pd.Series) -> pd.Series:
    """Return labels or groups as text. Those that differ only in case were always merged."""
    return merge_spellings(spell_out(cells))


def type_columns(
    cells: pd.DataFrame, separator: str, decimal: str | None, *, is_0_3: bool
) -> pd.DataFrame:
    """Make numbers, dates or categories of text.

    True, False and times of day were words, and so was a time after a year of two digits.
    """
    headings, is_word = list(cells), np.zeros(cells.shape[1], bool)
    for place, (_, column) in enumerate(cells.items()):
        is_word[place] = column.str.lower().isin(["true", "false"]).any()
        is_word[place] |= column.str.match(CLOCK).any()
        is_word[place] |= column.str.match(_SHORT_YEAR_AND_TIME).any()
        if is_0_3:  # it knew no units, and took a long code for a number
            is_word[place] |= column.str.fullmatch(_MEASUREMENT).any()
            if column.str.fullmatch(r"\d{16,}").any():
                headings[place] = place  # today's parser knows a code by its heading
    texts = cells.set_axis(headings, axis=1).loc[:, ~is_word]
    source = Input("", texts, unparsed=frozenset(texts), separator=separator)
    try:
        (parsed,) = parse_columns([source], [texts], decimal)
    except ValueError:  # where nothing showed the decimal mark, it was the point
        source = Input("", texts, unparsed=frozenset(texts), separator=",")
        (parsed,) = parse_columns([source], [texts], decimal)
    columns = {}
    for heading, (name, column) in zip(headings, cells.items(), strict=True):
        if heading in parsed and parsed[heading].dtype.kind != "O":
            columns[name] = parsed[heading]
        else:
            words = column.astype(object).mask(column.str.lower().isin(MISSING))
            columns[name] = merge_spellings(words).astype("category")
    return pd.DataFrame(columns, cells.index)


def find_split_column(table: pd.DataFrame) -> Hashable | None:
    """Return the column whose values all name splits, whatever its heading."""
    for name, column in table.items():
        if pd.api.types.infer_dtype(column.head(100)) not in ("string", "categorical"):
            continue
        values = [str(value) for value in column.dropna().unique()[:10] if str(value)]
        splits = {name_split(value) if len(value.split()) <= 2 else None for value in values}
        if len(values) < 9 and None not in splits and "train" in splits and len(splits) > 1:
            return name
    return None


def is_text_column(column: pd.Series, *, is_alone: bool = False) -> bool:
    """Whether a column holds texts. Paths and lists that were written out counted too."""
    cells = column.cat.categories if column.dtype == "category" else column
    if column.dtype.kind != "O" or pd.api.types.infer_dtype(cells) != "string":
        return False
    n_values = column.nunique()
    if n_values <= 10:
        return False
    n_words = np.median([len(words) for words in sample_words(column)])
    if n_values > np.sum(column.notna() & (column != "")) / 2:
        return bool(is_alone or n_words >= 2)
    return bool(n_values > 100 and n_words >= 4)


def is_prose(column: pd.Series) -> bool:
    """Whether a column holds free text, and not such things as names."""
    is_named_so = bool(_TEXT.search(str(column.name)))
    if (_PERSONAL.search(str(column.name)) and not is_named_so) or not is_text_column(column):
        return False
    texts = sample_words(column)
    lower = np.median([sum(word.islower() for word in words) for words in texts])
    uncased = np.median([sum(word.lower() == word.upper() for word in words) for words in texts])
    n_words = np.median([len(words) for words in texts])
    return bool(is_named_so or lower >= 2 or uncased >= 5 or n_words >= 8)


def find_identifiers(
    table: pd.DataFrame, is_training: Marks, *, is_all_input: bool
) -> list[Hashable]:
    """Return the columns that only tell rows apart. A lone one of words was a text."""
    found = [
        name
        for name, column in table.items()
        if _is_identifier(column) or _is_identifier(column[is_training])
    ]
    if is_all_input and len(found) == table.shape[1]:
        texts = [name for name in found if _may_be_only_text(table[name])]
        return [name for name in found if [name] != texts]
    return found


def _may_be_only_text(column: pd.Series) -> bool:
    if is_named_like_a_key(column.name) or not is_text_column(column, is_alone=True):
        return False
    values = column.dropna().astype(str).head(1000)
    return bool(values.str.replace(r"\d+", "", regex=True).nunique() > values.nunique() / 2)


def _is_identifier(column: pd.Series) -> bool:
    if is_named_like_an_index(column.name):
        return True
    is_text = pd.api.types.infer_dtype(column.dropna()) in ("string", "bytes", "categorical")
    if is_prose(column) or not (is_text or is_whole(column)):
        return False
    if is_text or is_named_like_a_code(column.name):
        return _is_varied(column) or column.nunique() > _MOST_CATEGORIES
    return _is_varied(column) and _is_serial(column, is_named_like_a_key(column.name))


def choose_features_as_0_3(table: pd.DataFrame, keep: list[Hashable]) -> pd.DataFrame:
    """Drop the identifiers and the constant columns, and make categories of codes."""
    free = [name for name in table if name not in keep]
    identifiers = [name for name in free if _was_identifier_in_0_3(table[name])]
    X = table.loc[:, table.nunique(dropna=False) > 1].drop(columns=identifiers, errors="ignore")
    codes = [name for name in X if name in free and _CODE_IN_0_3.search(name)]
    return X.astype(dict.fromkeys(codes, "category"))


def _was_identifier_in_0_3(column: pd.Series) -> bool:
    if column.dtype == "category":
        return _is_varied(column) or column.nunique() > _MOST_CATEGORIES
    if not (is_whole(column) and _is_varied(column)):
        return False
    name = str(column.name)
    return bool(_CODE_IN_0_3.search(name)) or _is_serial(column, bool(_SERIAL_IN_0_3.search(name)))


def _is_varied(column: pd.Series) -> bool:
    """Whether most values are distinct. Empty cells did not count."""
    return bool(column.nunique() > max(10, column.count() / 2))


def _is_serial(column: pd.Series, is_named_so: bool) -> bool:
    if column.nunique() < 0.95 * len(column):
        return False
    steps = np.diff(np.sort(column.dropna().unique()))
    return is_named_so or bool(np.mean(steps == steps.min()) > 0.9)
