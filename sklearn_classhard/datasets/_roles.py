"""Give each column its role, by one set of rules for files, frames and data sets."""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from .._data import (
    MOST_CATEGORIES,
    holds_objects,
    holds_vectors,
    is_text_column,
    restates_labels,
    sample_words,
)
from .._utils import Marks, list_values
from ._input import Choices, Role

# The names of columns that identify rows, or those whom the rows belong to.
_CODE = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)($|[\W_]))|[a-z]I[Dd]$")
_OWNER = re.compile(
    r"(?i)(patient|subject|speaker|participant|respondent|person|user|customer|client|household"
    r"|student|writer|author|session|device|replicate|batch)"
    r"[\W_]*(id|no\.?|nr|nbr|num|number|code|#)?"
)
_SERIAL = re.compile(
    r"(?i)((?<!pa)(?<!b)id|no\.?|nr|number|index|idx|row|rownames|#|unnamed \d+"
    r"|ssn|mrn|phone|passport)$"
)
_INDEX = re.compile(r"(?i)unnamed 0|unnamed: 0(\.\d+)*|level_0|__index_level_\d+__")
_TEXT = re.compile(
    r"(?i)text|sentence|title|headline|descr|comment|message|review|body|content|question|answer"
    r"|query|tweet|summary|abstract|subject|utterance|feedback"
)
_PERSONAL = re.compile(r"(?i)name|address|street|mail|phone|author|customer|patient|person|user")
_CONTACT = re.compile(r"(?i)(name|address|street|mail|phone)$")
_MOST_PUBLIC_VALUES = 30

# Why a column is not used, as the notes put it.
_IDENTIFIER = "identifiers"
_CONSTANT = "constant"
_OTHER_LABELS = "other labels"
_OBJECTS = "lists or objects that are neither vectors nor images"


def assign_roles(
    table: pd.DataFrame,
    labels: pd.Series,
    is_training: Marks,
    declared: Mapping[Hashable, Role],
    choices: Choices,
    *,
    has_content: bool,
) -> tuple[dict[Hashable, Role], list[str]]:
    """Return the role of each column, and notes on those that are set aside.

    The user's `choices` come first, then what the format has `declared`, and then the cells. Images
    or vectors are a model's whole input, so beside them the features become metadata. `has_content`
    says that the rows are images or a matrix.
    """
    roles = {name: role for name, role in declared.items() if name not in choices.keep}
    roles |= dict.fromkeys(choices.metadata, Role.METADATA)
    roles |= dict.fromkeys(choices.drop, Role.UNUSED)
    if choices.groups is not None:
        roles[choices.groups] = Role.IDENTIFIER
    reasons: dict[Hashable, str] = {}
    for name, column in table.items():
        if name not in roles:
            is_kept = name in choices.keep
            roles[name], reasons[name] = _judge(column, labels, is_training, is_kept=is_kept)
    roles = {name: roles[name] for name in table}

    def named(*wanted: Role) -> list[Hashable]:
        return [name for name, role in roles.items() if role in wanted]

    vectors = named(Role.VECTOR)
    features, notes = named(Role.FEATURE, Role.TEXT), []
    if vectors or has_content:
        codes = [name for name in features if is_named_like_a_code(name)]
        for name in features:
            is_code = name in codes and name not in choices.keep
            roles[name] = Role.IDENTIFIER if is_code else Role.METADATA
            reasons[name] = _IDENTIFIER if is_code else ""
        described = [name for name in features if roles[name] is Role.METADATA]
        if described:
            seen = list_values(vectors) or "the images"
            notes.append(
                f"The model sees only {seen}, and {list_values(described)} serve as metadata."
            )
    elif len(features) == 1 and _may_be_only_text(table[features[0]], is_kept=True):
        roles[features[0]] = Role.TEXT
    elif not features:
        # Names are a text if nothing else is there, such as surnames to be told by language.
        lone = [name for name, reason in reasons.items() if reason == _IDENTIFIER]
        lone = [name for name in lone if _may_be_only_text(table[name], is_kept=False)]
        if len(lone) == 1:
            roles[lone[0]], reasons[lone[0]] = Role.TEXT, ""
    for reason in (_IDENTIFIER, _CONSTANT, _OTHER_LABELS, _OBJECTS):
        names = [name for name in reasons if reasons[name] == reason]
        if names:
            notes.append(f"Set aside as {reason}: {list_values(names)}.")
    return roles, notes


def _judge(
    column: pd.Series, labels: pd.Series, is_training: Marks, *, is_kept: bool
) -> tuple[Role, str]:
    """Return the role that a column's cells and name suggest, and the reason if it is not used."""
    if holds_vectors(column):
        return Role.VECTOR, ""
    if holds_objects(column):
        return Role.UNUSED, _OBJECTS
    if is_prose(column):
        return Role.TEXT, ""
    if not is_kept:
        # A counter may run through all rows, or start anew in each split.
        if _is_identifier(column) or (
            not is_training.all() and _is_identifier(column[is_training])
        ):
            return Role.IDENTIFIER, _IDENTIFIER
        is_labelled = labels.notna().to_numpy()
        if restates_labels(column[is_labelled], labels[is_labelled]):
            return Role.UNUSED, _OTHER_LABELS
    if column.nunique(dropna=False) < 2:
        return Role.UNUSED, _CONSTANT
    return Role.FEATURE, ""


def is_private(column: pd.Series, role: Role) -> bool:
    """Whether a column's values may name somebody, even where they repeat."""
    if role in (Role.IDENTIFIER, Role.UNUSED, Role.VECTOR) or holds_objects(column):
        return True
    if role in (Role.TEXT, Role.FILE) or is_prose(column):
        return False
    if is_named_like_a_code(column.name):
        return True
    is_numeric = pd.api.types.is_numeric_dtype(column)
    # Many words end as a key's name does, such as "acid". But a measure or a flag is no key.
    if is_named_like_a_key(column.name) and column.nunique() > 2:
        return not is_numeric or is_whole(column)
    if is_numeric:
        return False
    values = pd.Index(column.dropna().unique()).astype(str)
    if len(values) >= _MOST_PUBLIC_VALUES or values.str.contains("@").any():
        return True
    return _CONTACT.search(str(column.name)) is not None


def names_groups(column: pd.Series, groups: pd.Series) -> bool:
    """Whether a column has a word of its own for each group, as a name beside a number does."""
    if pd.api.types.is_numeric_dtype(column) or holds_objects(column):
        return False
    pairs = pd.DataFrame({"word": column, "group": groups}).dropna().drop_duplicates()
    return bool(pairs["word"].is_unique and pairs["group"].is_unique)


def is_prose(column: pd.Series) -> bool:
    """Return whether a column holds free text, and not such things as names and addresses.

    Examples
    --------
    >>> [is_prose(pd.Series([f"{start} {end}" for end in "abcdefghijkl"])) for start in
    ...  ("it came too late", "Smith, Mary")]
    [True, False]
    """
    is_named_so = bool(_TEXT.search(str(column.name)))
    if _PERSONAL.search(str(column.name)) and not is_named_so:
        return False
    if not is_text_column(column):
        return False
    texts = sample_words(column)
    # Names have capitals. A script without any is taken for prose if the texts are long.
    lower = np.median([sum(word.islower() for word in words) for words in texts])
    uncased = np.median([sum(word.lower() == word.upper() for word in words) for words in texts])
    n_words = np.median([len(words) for words in texts])
    return bool(is_named_so or lower >= 2 or uncased >= 5 or n_words >= 8)


def _may_be_only_text(column: pd.Series, *, is_kept: bool) -> bool:
    if column.dtype.kind != "O":
        return False
    if is_kept:
        return _is_identifier(column) or is_text_column(column, is_alone=True)
    return is_text_column(column, is_alone=True) and holds_words(column)


def holds_words(column: pd.Series) -> bool:
    """Whether an identifier is made of words, as a name is, and is no key."""
    if column.dtype.kind != "O" or is_named_like_a_key(column.name):
        return False
    # Words with digits are codes, and those often give the class away by their numbers.
    values = pd.Series(column.dropna().unique()[:1000]).astype(str)
    return not values.str.contains(r"\d").mean() > 0.5


def _is_identifier(column: pd.Series) -> bool:
    """Whether a column tells rows apart, and says nothing else about them.

    Such are counters, saved indexes, mostly distinct strings, and whole numbers that are mostly
    distinct and named like ``id``.
    """
    # A saved index counts even if it repeats, as in joined tables: it often gives away the class.
    if is_named_like_an_index(column.name):
        return True
    known = column.dropna()
    is_text = pd.api.types.infer_dtype(known) in ("string", "categorical")
    if not is_text and not is_whole(known):
        return False
    n_distinct = known.nunique()
    is_varied = n_distinct > max(10, len(column) / 2)
    if is_text or is_named_like_a_code(column.name):
        return is_varied or n_distinct > MOST_CATEGORIES
    if not is_varied or n_distinct < 0.95 * len(column):
        return False
    # A counter takes equal steps, but for a few rows that were deleted.
    steps = np.diff(np.sort(known.unique()))
    return bool(_SERIAL.search(str(column.name)) or np.mean(steps == steps.min()) > 0.9)


def is_named_like_a_code(name: Hashable) -> bool:
    """Return whether a column's name says that its values stand for things, and have no order.

    Examples
    --------
    >>> [is_named_like_a_code(name) for name in ("shop_id", "SpeakerNumber", "acid")]
    [True, True, False]
    """
    return bool(_CODE.search(str(name)) or _OWNER.fullmatch(str(name)))


def is_named_like_an_index(name: Hashable) -> bool:
    """Return whether this is what an index without a name is called once it has been saved."""
    return bool(_INDEX.fullmatch(str(name)))


def is_named_like_a_key(name: Hashable) -> bool:
    """Return whether a column's name alone suggests that it identifies rows."""
    is_serial = _SERIAL.search(str(name)) is not None
    return is_serial or is_named_like_a_code(name) or is_named_like_an_index(name)


def is_whole(column: pd.Series) -> bool:
    """Return whether the column holds whole numbers only, apart from missing cells."""
    known = column.dropna()
    if pd.api.types.infer_dtype(known) not in ("integer", "floating", "mixed-integer-float"):
        return False
    values = known.to_numpy(np.float64)
    return bool(np.isfinite(values).all() and (values == values.round()).all())
