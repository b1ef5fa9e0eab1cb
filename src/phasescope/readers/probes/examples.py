"""Reading a probe file: the texts or images to embed, and what is known about them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.errors import InputError
from phasescope.core.probe import Labels, Probe, Retrieval
from phasescope.readers import names
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table
from phasescope.recording.examples import Examples

_GRADE = ("relevance", "relevant", "grade", "label", "score")
_NEGATIVE = ("negative", "hard_negative", "distractor")
_THUMBNAIL_SIDE = 32

ProbeSource = str | Path | Sequence[str | Path] | Mapping[str, str | Path]


def read_probes(sources: ProbeSource) -> dict[str, Examples]:
    """Read each probe, under its given name or that of its file."""
    if not isinstance(sources, Mapping):
        paths = [sources] if isinstance(sources, str | Path) else list(sources)
        stems = [Path(path).absolute().stem for path in paths]
        if len(set(stems)) < len(stems):
            raise InputError(f"two probes are called {max(stems, key=stems.count)!r}; rename one")
        sources = dict(zip(stems, paths, strict=True))
    if not sources:
        raise InputError("there is no probe; give a table of texts, or a folder of images")
    return {name: read_probe(Path(path).expanduser()) for name, path in sources.items()}


def read_probe(path: Path) -> Examples:
    """Read a table of texts, a table of queries and documents, or a folder of images."""
    if path.is_dir():
        return _images(path)
    table = read_table(path)
    query, document = table.find(*names.QUERY), table.find(*names.DOCUMENT)
    text = table.find(*names.TEXT)
    if query and (document or text):
        probe, note = _retrieval(table, query, document or str(text))
    elif text or query:
        probe, note = _labelled(table, text or str(query))
    else:
        found = f"the columns {', '.join(table.columns)}" if table.has_header else "no header"
        raise InputError(
            f"{path} has {found}; a probe needs the column `text` and optionally `label`, or the "
            "columns `query` and `document`"
        )
    if len(probe.ids or ()) < 3:
        raise InputError(f"{path} has too few texts to compare; a probe should have hundreds")
    return Examples.of(probe, list(probe.ids or ()), path, " ".join([note, *table.notes]))


def _labelled(table: Table, text: str) -> tuple[Probe, str]:
    texts = _verbatim(table, text)
    if None in texts:
        raise InputError(f"{table.place(texts.index(None), text)} has no text; remove the row")
    label = table.find(*names.LABEL, "intent", "topic")
    labels = Labels.of(table.texts(label)) if label else None
    classes = f"{len(labels.names):,} classes from {label!r}" if labels else "no `label` column"
    note = f"{len(texts):,} texts from the column {text!r}, with {classes}."
    spellings = sorted(labels.names if labels else (), key=names.key_of)
    for one, other in pairwise(spellings):
        if names.key_of(one) == names.key_of(other):
            note += f" The labels {one!r} and {other!r} look alike, but count as two classes."
            break
    return Probe(ids=tuple(map(str, texts)), labels=labels), note


def _retrieval(table: Table, query: str, document: str) -> tuple[Probe, str]:
    """Equal texts are one query, or one document. A row with no query holds a distractor."""
    grade, negative = table.find(*_GRADE), table.find(*_NEGATIVE)
    asked, answers = _verbatim(table, query), _verbatim(table, document)
    if None in answers:
        raise InputError(f"{table.place(answers.index(None), document)} has no text; fill it in")
    rows = [row for row, text in enumerate(asked) if text is not None]
    grades = _grades(table.take(rows), grade) if grade else np.ones(len(rows))
    judged = {
        (asked[row], answers[row]): value
        for row, value in zip(rows, grades, strict=True)
        if value > 0
    }
    if not judged:
        cause = f"no {grade!r} is above 0" if rows else f"the column {query!r} is empty"
        raise InputError(f"no query in {table.path} has a relevant document, since {cause}")
    queries = _numbered([text for text, _ in judged])
    documents = _numbered(answers + (_verbatim(table, negative) if negative else []))
    relevant = [(queries[q], documents[d], value) for (q, d), value in judged.items()]
    note = f"{len(queries):,} queries from {query!r} and {len(documents):,} documents"
    note += f" from {document!r}" + (f" and {negative!r}" if negative else "")
    note += f"; a pair is relevant if its {grade!r} is above 0." if grade else "."
    if None in asked:
        note += f" Rows with no query add only their document: {asked.count(None):,}."
    if unanswered := len({asked[row] for row in rows}) - len(queries):
        note += f" Queries with no relevant document are left out: {unanswered:,}."
    retrieval = Retrieval.of(len(queries), len(documents), relevant)
    return Probe(ids=(*queries, *documents), retrieval=retrieval), note


def _grades(table: Table, column: str) -> Any:
    words = [text.lower() for text in table.texts(column)]
    if set(words) <= {"true", "false", "yes", "no"}:
        return np.isin(words, ["true", "yes"]).astype(float)
    return table.numbers([column])[:, 0]


def _numbered(texts: Sequence[str | None]) -> dict[Any, int]:
    return {text: number for number, text in enumerate(dict.fromkeys(filter(None, texts)))}


def _verbatim(table: Table, column: str) -> list[str | None]:
    """The cells as they were written, or None. `Table.texts` would tidy them, as it does names."""
    return [text and (text.strip() or None) for text in table.written(column)]


def _images(folder: Path) -> Examples:
    from phasescope.readers import images  # Pillow would slow the start of every command.

    if images.training_split(folder):
        raise InputError(f"{folder} holds a training split; give the folder of held-out images")
    ids, labels, notes = images.list_images(folder, ", or a table of texts")
    small = list(images.decode_images(folder, ids, _THUMBNAIL_SIDE))
    if broken := [fault for fault in small if isinstance(fault, str)]:
        raise InputError(
            f"{len(broken):,} of the probe's images cannot be read, such as {broken[0]}; "
            "remove them"
        )
    probe = Probe(ids=tuple(ids), labels=labels, thumbnails=np.array(small))
    classes = f"{len(labels.names):,} classes" if labels else "no class folders"
    note = " ".join([f"{len(ids):,} images in {classes}.", *notes])
    return Examples.of(probe, [folder / name for name in ids], folder, note)
