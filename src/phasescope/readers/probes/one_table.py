"""An evaluation set in one table: texts with labels, queries with documents, or scored pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import ScoredPairs
from phasescope.readers import names
from phasescope.readers.files import IMAGE_SUFFIXES, itemize
from phasescope.readers.probes.columns import Columns, items_of
from phasescope.readers.probes.from_arrays import alike_labels
from phasescope.readers.probes.pictures import captioned, pictured
from phasescope.readers.tables.table import Table
from phasescope.recording.examples import Examples

CLASS_NAMES = "class_names"  # A key of a frame's `attrs`: by column, the names of its class codes.
_CAPTION = ("caption", "captions", "title", "description")
_ANSWERS_BY_NAME = ("pos", "positive", "positives")


def examples_of_table(columns: Columns, home: Path) -> Examples:
    """Tell the layout from the columns. The paths of images begin in the folder `home`."""
    examples = _by_layout(columns, home)
    examples.records[:, 0] = columns.rows[examples.records[:, 0]]
    return examples.noting(*columns.table.notes, cautions=columns.unused())


def _by_layout(columns: Columns, home: Path) -> Examples:
    table, named = columns.table, columns.named
    query, text, label = columns.find("query"), columns.find("text"), columns.find("label")
    first, second = columns.find("text1"), columns.find("text2")
    if named.get("text") and not named.keys() & {"query", "document", "image"}:
        return _labelled(columns, named["text"][0], label)
    if first and second and not (query and named.keys() & {"query", "document"}):
        if score := columns.find("score"):
            return _scored_pairs(columns, first, second, score)
        others = [
            c for c in table.columns if c not in (first, second) and not _names_rows(table, c)
        ]
        if others and "score" not in named:
            raise InputError(
                f"{table.path} has pairs of texts, and {itemize(others)} may be their score; add "
                f"--columns score=NAME, or `score=` if each {second!r} answers its {first!r}"
            )
        return _retrieval(columns, first, [second])
    if query and (documents := _document_columns(columns) or [*filter(None, [text])]):
        if score := _score_of_pairs(columns, query, documents):
            return _scored_pairs(columns, query, documents[0], score)
        return _retrieval(columns, query, documents)
    if (image := _image_column(columns)) and ("image" in named or not (text and label)):
        columns.keep_filled(image)
        if caption := query or columns.find("text", *_CAPTION):
            files = columns.texts(image)
            captions = [(row, one) for row, own in enumerate(columns.lists(caption)) for one in own]
            pairs = [(one, files[row]) for row, one in captions]
            examples = captioned(home, pairs, f" from {caption!r} and {image!r}")
            examples.records[:, 0] = [row for row, _ in captions]
            return examples
        columns.use(label := label if columns.keep_filled(label) else None)
        return pictured(home, columns.texts(image), columns.table.texts(label) if label else None)
    if text or query:
        return _labelled(columns, text or str(query), label)
    if not table.has_header and not named and (unnamed := _two_texts_and_a_number(table)):
        return _scored_pairs(columns, *unnamed)
    if not table.has_header and len(table) == 1:
        raise InputError(f"{table.path} has only one line; save or export it again with its rows")
    found = f"the columns {itemize(table.columns, 12)}" if table.has_header else "no header"
    raise InputError(
        f"{table.path} has {found}; a probe needs `text` and optionally `label`, or `query` and "
        "`document`, or `text1`, `text2` and `score`. Say which is which, by name or number, as "
        "in --columns query=NAME document=NAME"
    )


def _names_rows(table: Table, column: str) -> bool:
    return bool(names.find([column], (*names.ID, *names.INDEX))) and table.frame[column].is_unique


def _two_texts_and_a_number(table: Table) -> list[str] | None:
    """The columns of scored pairs with no header. Ids and classes do not count as texts."""
    numbers = [column for column in table.columns if table.is_numeric(column)]
    texts = [
        column
        for column, cells in table.frame.drop(columns=numbers).items()
        if cells.nunique() > len(cells) / 4
        and cells.astype(str).str.contains("[^!-~]").mean() > 0.5
    ]
    is_pairs = (len(table.columns), len(texts), len(numbers)) == (3, 2, 1)
    return [*map(str, texts), *numbers] if is_pairs else None


def _labelled(columns: Columns, text: str, label: str | None) -> Examples:
    columns.keep_filled(text)
    label = label if columns.keep_filled(label) else None
    table, texts = columns.table, columns.texts(text)
    columns.use(label)
    labels = table.texts(label) if label else None
    if labels and (known := table.frame.attrs.get(CLASS_NAMES, {}).get(label)):
        labels = [known.get(code, code) for code in labels]
    examples = Examples(texts, labels)
    if key := next((column for column in table.columns if _names_rows(table, column)), None):
        keys = tuple(cell or "" for cell in table.written(key))
        examples.probe = replace(examples.probe, keys=keys)
    found = examples.probe.labels
    classes = f"{len(found.names):,} classes from {label!r}" if found else "no `label` column"
    note = f"{len(texts):,} texts from the column {text!r}, with {classes}."
    return examples.noting(note, cautions=alike_labels(found) if found else ())


def _scored_pairs(columns: Columns, first: str, second: str, score: str) -> Examples:
    columns.keep_filled(first, second, score)
    table = columns.table
    cells = zip(*map(table.written, (first, second, score)), strict=True)
    whole = [row for row, own in enumerate(cells) if all(cell and cell.strip() for cell in own)]
    lacking = len(table) - len(whole)
    if 0 < lacking < len(whole):
        columns.keep(whole)
    sides = [columns.texts(first), columns.texts(second)]
    scores = _numbers(columns, score)
    is_guess = "score" not in columns.named and names.find([score], ["label"])
    if is_guess and set(scores.tolist()) - {-1} == {0, 1, 2}:
        raise InputError(
            f"the column {score!r} of {table.path} holds 0, 1 and 2, which may be the classes of "
            f"NLI; if a higher one means more alike, add --columns score={score}"
        )
    rows = _numbered(chain(*sides))
    pairs = np.column_stack([*([rows[text] for text in side] for side in sides), scores])
    unchecked = ScoredPairs(pairs[:, :2].astype(np.int64), scores)
    return Examples(list(rows), pairs=unchecked if columns.is_part else pairs).noting(
        f"{len(pairs):,} pairs from {first!r} and {second!r}, with scores from "
        f"{scores.min():g} to {scores.max():g} in {score!r}.",
        cautions=[f"Pairs that lack a text or a score are left out: {lacking:,}."]
        if lacking
        else [],
    )


def _retrieval(columns: Columns, query: str, sources: Sequence[str]) -> Examples:
    """Equal texts are one query, or one document. A row with no query holds a distractor."""
    grade = columns.find("grade")
    if grade and "grade" not in columns.named and _are_answers(columns, sources):
        grade = grade if _is_whole(columns, grade) else None  # Those are a teacher's scores.
    is_answered = columns.keep_filled(sources[0], grade)
    table, negatives = columns.table, columns.find_all("negative")
    columns.use(query)
    asked = [(text or "").strip() for text in table.written(query)]
    if not is_answered:
        return Examples(asked)
    answers = _documents(columns, sources)
    rows = [row for row, text in enumerate(asked) if text]
    grades = _grades(columns, grade, rows, answers)
    listed = [
        (row, document, value)
        for row, values in zip(rows, grades, strict=True)
        for document, value in zip(answers[row], values, strict=True)
        if value > 0
    ]
    judged = {(asked[row], document): value for row, document, value in listed}
    if not judged and columns.is_part and grade:
        return Examples(asked)
    if not judged:
        cause = f"no {grade!r} is above 0" if grade else f"{sources[0]!r} is empty"
        cause = cause if rows else f"the column {query!r} is empty"
        raise InputError(f"no query in {table.path} has a relevant document, since {cause}")
    queries = _numbered(text for text, _ in judged)
    documents = _numbered(chain(*answers, *chain(*map(columns.lists, negatives))))
    relevant = [(queries[q], documents[d], value) for (q, d), value in judged.items()]
    note = f"{len(queries):,} queries from {query!r} and {len(documents):,} documents"
    note += f" from {itemize([*sources, *negatives])}"
    note += f"; a pair is relevant if its {grade!r} is above 0." if grade else "."
    cautions = []
    if "" in asked:
        cautions.append(f"Rows with no query add only their document: {asked.count(''):,}.")
    if unanswered := len({asked[row] for row in rows}) - len(queries):
        cautions.append(f"Queries with no relevant document are left out: {unanswered:,}.")
    examples = Examples(queries=list(queries), documents=list(documents), relevant=relevant)
    examples.records = np.array(
        [(row, queries[asked[row]], len(queries) + documents[text]) for row, text, _ in listed]
    )
    return examples.noting(note, cautions=cautions)


def _document_columns(columns: Columns) -> list[str]:
    """One column, or those of one name that are numbered, as `positive_1` and `positive_2` are."""
    if "document" not in columns.named and (one := columns.find("document")):
        return [one]
    return columns.find_all("document")


def _documents(columns: Columns, sources: Sequence[str]) -> list[list[str]]:
    table = columns.table
    documents = [list(chain(*row)) for row in zip(*map(columns.lists, sources), strict=True)]
    for row, cell in enumerate(table.written(sources[0])):
        if not documents[row] and not (cell or "").strip():  # An empty list is no mistake.
            raise InputError(f"{table.place(row, sources[0])} has no text; fill it in")
    if title := columns.find("title"):
        titles = zip(columns.lists(title), documents, strict=True)
        documents = [[" ".join([*own, text]) for text in texts] for own, texts in titles]
    return documents


def _score_of_pairs(columns: Columns, query: str, documents: Sequence[str]) -> str | None:
    """A column that scores how alike a query and a document are, as opposed to grading an answer.

    It has fractions, or else several levels though no query has two documents to put in order.
    """
    table, score = columns.table, columns.find("score")
    if score is None or "score" in columns.named:
        return score
    if columns.find("grade") not in (None, score) or "grade" in columns.named:
        return None
    if _are_answers(columns, documents) or table.parse(score)[1].any():
        return None
    has_levels = (
        np.isfinite(np.unique(table.parse(score)[0])).sum() > 2 and table.frame[query].is_unique
    )
    return score if has_levels or not _is_whole(columns, score) else None


def _are_answers(columns: Columns, documents: Sequence[str]) -> bool:
    """Whether the columns' own names say that these documents are relevant."""
    return bool(names.find(documents, _ANSWERS_BY_NAME) or columns.find_all("negative"))


def _is_whole(columns: Columns, column: str) -> bool:
    return not np.any(columns.table.parse(column)[0] % 1 > 0)


def _grades(
    columns: Columns, column: str | None, rows: list[int], answers: list[list[str]]
) -> list[Sequence[float]]:
    """For each of these rows, the grade of each of its documents."""
    if column is None or not rows:
        return [[1.0] * len(answers[row]) for row in rows]
    cells = columns.table.written(column)
    if items_of(cells[rows[0]] or "") is None:
        values = zip(rows, _numbers(columns, column, rows).tolist(), strict=True)
        return [[value] * len(answers[row]) for row, value in values]
    columns.use(column)
    grades: list[Sequence[float]] = [items_of(cells[row] or "") or [] for row in rows]
    for row, own in zip(rows, grades, strict=True):
        if len(own) != len(answers[row]) or not all(isinstance(one, int | float) for one in own):
            place = columns.table.place(row, column)
            raise InputError(f"{place} must list a number for each of the row's documents")
    return grades


def _numbers(columns: Columns, column: str, rows: list[int] | None = None) -> Floats:
    columns.use(column)
    table = columns.table if rows is None else columns.table.take(rows)
    words = [text.lower() for text in table.texts(column)]
    if set(words) <= {"true", "false", "yes", "no"}:
        return np.isin(words, ["true", "yes"]).astype(float)
    return table.numbers([column])[:, 0]


def _image_column(columns: Columns) -> str | None:
    column = columns.find("image")
    first = column and next(filter(None, columns.table.written(column)), None)
    if first and first.startswith("{'bytes':"):
        raise InputError(
            f"{columns.table.path} holds the images themselves in {column!r}; save them as files, "
            "and give their paths in that column"
        )
    is_image = "image" in columns.named or (first or "").strip().lower().endswith(IMAGE_SUFFIXES)
    return column if is_image else None


def _numbered(texts: Iterable[str]) -> dict[str, int]:
    return {text: number for number, text in enumerate(dict.fromkeys(texts))}
