"""A probe as users hold it: the model's inputs, together with what is known about them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe, Retrieval, ScoredPairs
from phasescope.core.training_set import ROW_NUMBERS, TrainingSet

UNNAMED = ""
QUERIES, DOCUMENTS = "queries", "documents"

Embed = Callable[[Any, Any], Any]


class Examples:
    """Fixed examples to embed at every snapshot: either `inputs`, or `queries` and `documents`.

        Examples(texts, labels)
        Examples(queries=questions, documents=passages, relevant=[(0, 7), (1, 3)])

    Args:
        inputs: A tensor, array or list, a mapping of them, or an unshuffled DataLoader.
        labels, latents, groups, ids, angles: What is known about the rows; see `Probe`. Texts
            are their own ids by default.
        queries, documents: Each like `inputs`, or a mapping from ids to texts. As in BEIR, a text
            may be a mapping with a "title" and a "text". A query never retrieves itself.
        relevant: Rows of (query, document) or (query, document, grade), as row numbers. Or a
            mapping from each query's id to its documents' ids, or to a grade for each of them.
            By default document i answers query i.
        pairs: With `inputs`, rows of (row, row, score) that say how alike two of them are.
        embed: `embed(model, batch)` for this probe alone. For a model with two towers, a mapping
            of "queries" and "documents" to a function each.

    Attributes:
        probe: What is known about the rows.
        parts: The inputs by their role, which is "queries", "documents" or the empty text.
        named_by_texts: Whether the ids are the texts, for want of others.
        criterion: What their evaluator judges by, if they came from one.
        prompts, prompt_names: By role, the text that it puts before each input, or the name of one
            of the model's prompts. The name None stands for the model's default.
        path: The file or folder that they were read from, if any. Images are given as paths.
        source: What to call that, or the object that they were read from.
        cautions: Sentences on what was left out of it.
    """

    def __init__(
        self,
        inputs: Any = None,
        labels: Any = None,
        *,
        queries: Any = None,
        documents: Any = None,
        relevant: Any = None,
        pairs: Any = None,
        latents: Any = None,
        groups: Any = None,
        ids: Any = None,
        angles: tuple[str, ...] = (),
        embed: Embed | Mapping[str, Embed] | None = None,
    ) -> None:
        if (queries is None) != (documents is None) or (inputs is not None and queries is not None):
            raise InputError("give either the probe's inputs, or both its queries and documents")
        if inputs is not None and relevant is not None:
            raise InputError("`relevant` needs queries and documents in place of the inputs")
        given = {UNNAMED: inputs, QUERIES: queries, DOCUMENTS: documents}
        self.parts = {role: _inputs(part) for role, part in given.items() if part is not None}
        self.embed, self._relevant = embed, relevant
        self.probe = Probe.of(ids=ids, labels=labels, groups=groups, latents=latents, angles=angles)
        self.criterion = Criterion()
        self.prompts: dict[str, str] = {}
        self.prompt_names: dict[str, str | None] = {}
        self.path: Path | None = None
        self.source, self.cautions, self._notes = "Examples", list[str](), list[str]()
        are_texts = bool(self.parts) and all(map(_are_texts, self.parts.values()))
        self.named_by_texts = are_texts and ids is None
        if self.named_by_texts:
            texts = tuple(text for part in self.parts.values() for text in part)
            self.probe = replace(self.probe, ids=texts)
        if pairs is not None:
            if queries is not None:
                raise InputError("`pairs` needs the inputs in place of queries and documents")
            self.probe = replace(self.probe, pairs=ScoredPairs.of(pairs))
        rows = _row_numbers(queries), _row_numbers(documents)
        if self.named_by_texts and any(rows):
            parts = zip(rows, self.parts.values(), strict=True)
            keys = (str(key) for keyed, part in parts for key in keyed or [""] * len(part))
            self.probe = replace(self.probe, keys=tuple(keys))
        if isinstance(relevant, Mapping):
            self._relevant = _pairs(relevant, *rows)
        self._itself = []
        if queries is not None and are_texts:
            self._itself = _itself(self.parts[QUERIES], self.parts[DOCUMENTS], rows)
        is_listed = all(isinstance(part, list) for part in self.parts.values())
        if queries is not None and (are_texts or (is_listed and self.has_images)):
            self.probe = self.as_retrieval(*map(len, self.parts.values()))

    @classmethod
    def of(cls, probe: Probe, inputs: Any) -> Self:
        """A ready probe with its inputs, which for a retrieval probe may be given by role."""
        examples = cls()
        if probe.retrieval and isinstance(inputs, Mapping) and set(inputs) == {QUERIES, DOCUMENTS}:
            examples.parts = {role: _inputs(inputs[role]) for role in (QUERIES, DOCUMENTS)}
        elif inputs is not None:
            examples.parts = {UNNAMED: _inputs(inputs)}
        examples.probe = probe
        return examples

    def without_examples(self) -> Self:
        """The same inputs, with a probe that holds none of their texts, ids or images."""
        hidden = copy(self)
        hidden.probe, hidden.digest = self.probe.without_examples(), f"{self.digest} anonymous"
        return hidden

    def as_training(self, rows: Any = None) -> Self:
        """The same as a sample of training data, in which they have these row numbers."""
        sample, numbers = copy(self), {} if rows is None else {ROW_NUMBERS: [*map(int, rows)]}
        sample.probe = replace(self.probe, trained_on=True, extras={**self.probe.extras, **numbers})
        return sample

    def noting(self, *notes: str, cautions: Iterable[str] = ()) -> Self:
        self._notes += notes
        self.cautions += cautions
        return self

    @property
    def note(self) -> str:
        """How their source was understood, and what was left out."""
        return " ".join([*self._notes, *self.cautions])

    def prompts_for(self, model: Any) -> dict[str, str]:
        """By role, the text that their evaluator would have this model put before each input."""
        prompts, own = dict(self.prompts), getattr(model, "prompts", {})
        for role, name in self.prompt_names.items():
            if name is not None and name not in own:
                raise InputError(
                    f"the evaluator asks for the prompt {name!r}, which the model lacks"
                )
            prompts[role] = own.get(name or getattr(model, "default_prompt_name", None)) or ""
        return prompts

    def as_retrieval(self, queries: int, documents: int) -> Probe:
        """The probe, once it is known how many queries and documents it has."""
        task = Retrieval.of(queries, documents, self._relevant, self._itself)
        return replace(self.probe, retrieval=task)

    @property
    def is_retrieval(self) -> bool:
        known = self.probe.retrieval is not None
        return known or QUERIES in self.parts or self._relevant is not None

    @property
    def has_images(self) -> bool:
        return bool(self.image_files)

    @cached_property
    def records(self) -> Ints:
        """K×3: for each example or pair, its row in the source, and its rows in a snapshot.

        The last is −1 for a single example. A reader sets these where its rows repeat or have gaps.
        """
        if self.is_retrieval:
            task = self.probe.retrieval or self.as_retrieval(*self.counts).retrieval
            assert task is not None
            return np.column_stack([task.relevant[:, 0], np.add(task.relevant, (0, task.queries))])
        if pairs := self.probe.pairs:
            return np.column_stack([np.arange(len(pairs.rows)), pairs.rows])
        rows = np.arange(*self.counts)
        return np.column_stack([rows, rows, np.full(len(rows), -1)])

    @property
    def counts(self) -> list[int]:
        """How many inputs each part has."""
        return list(map(count_of, self.parts.values()))

    @cached_property
    def digest(self) -> str:
        """For texts and image files: it changes whenever one does, or anything known of one."""
        contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in self.image_files]
        facts: list[object] = [self.probe.ids, contents]
        if labels := self.probe.labels:
            facts += [labels.names, labels.codes.tolist()]
        if task := self.probe.retrieval:
            facts += [task.queries, task.relevant.tolist(), task.grades.tolist()]
            facts += task.itself.tolist()
            facts += [] if task.shortlist is None else [task.shortlist.tolist()]
        if numbers := self.probe.extras.get(ROW_NUMBERS):
            facts += [numbers]
        if self.prompts or self.prompt_names:
            facts += [self.prompts, self.prompt_names]
        if pairs := self.probe.pairs:
            facts += [pairs.rows.tolist(), pairs.scores.tolist()]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    @property
    def image_files(self) -> list[Path]:
        lists = (part for part in self.parts.values() if isinstance(part, list))
        return [item for part in lists for item in part if isinstance(item, Path)]


def without_leaks(probes: Mapping[str, Examples], facts: TrainingSet | None) -> dict[str, Examples]:
    """The probes, with what they share with the training data left out of every score."""
    marked = {name: copy(probe) for name, probe in probes.items()}
    for name, leak in facts.leaks.items() if facts else ():
        marked[name].probe = marked[name].probe.with_leaks(leak)
    return marked


def count_of(inputs: Any) -> int:
    """The number of rows in a tensor, an array or a list, or in a mapping of them."""
    return count_of(next(iter(inputs.values()), ())) if isinstance(inputs, Mapping) else len(inputs)


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not name or name == "__metadata__":
        raise InputError(f"{name!r} cannot name a {what}; use a text such as 'backbone'")


def are_named(given: Any) -> bool:
    """Whether `given` is several probes by name, and not one probe's mapping of tensors."""
    return isinstance(given, Mapping) and any(isinstance(given[n], Examples | Probe) for n in given)


def named_examples(probes: Any, inputs: Any = None) -> dict[str, Examples]:
    """One form for a `Probe` or `Examples`, or a mapping of them. `inputs` has the same names."""
    if not isinstance(probes, Mapping):
        return {UNNAMED: _as_examples(probes, inputs)}
    if not probes:
        raise InputError("the mapping of probes is empty; give at least one")
    for name in probes:
        check_name(name, "probe")
        if "/" in name or name in (QUERIES, DOCUMENTS):
            raise InputError(f"{name!r} cannot name a probe: it has a '/', or names a part of one")
    if inputs is not None and not (isinstance(inputs, Mapping) and set(inputs) <= set(probes)):
        raise InputError(f"the inputs must be a mapping with the probes' names, {list(probes)}")
    return {name: _as_examples(probes[name], (inputs or {}).get(name)) for name in probes}


def _as_examples(probe: Any, inputs: Any) -> Examples:
    if isinstance(probe, Examples):
        if inputs is not None:
            raise InputError("Examples hold their own inputs; leave out `inputs`")
        return probe
    if not isinstance(probe, Probe):
        raise InputError(f"a probe must be a Probe or Examples, not a {type(probe).__name__}")
    return Examples.of(probe, inputs)


def text_of(item: Any) -> str | None:
    """A text, or a title and a text as BEIR joins them. None for anything else."""
    if isinstance(item, Mapping) and isinstance(item.get("text"), str):
        return f"{item.get('title') or ''} {item['text']}".strip()
    return str(item) if isinstance(item, str) else None


def judgements_of(relevant: Mapping[Any, Any]) -> Iterator[tuple[Any, Any, float]]:
    """Each (query, document, grade), as BEIR or sentence-transformers holds them."""
    for query, answers in relevant.items():
        if not isinstance(answers, Mapping):
            answers = dict.fromkeys([answers] if np.isscalar(answers) else answers, 1)
        yield from ((query, document, grade) for document, grade in answers.items())


def _inputs(part: Any) -> Any:
    """Texts become a list, whether they came in a mapping, an array or a table's column."""
    if isinstance(part, str):
        raise InputError("the probe is a single text; give a list of texts")
    if isinstance(part, Mapping):
        return _texts(part.values()) or part
    is_column = isinstance(part, Sequence) or getattr(part, "ndim", None) == 1
    return list(map(str, part)) if is_column and all(isinstance(x, str) for x in part) else part


def _texts(items: Iterable[Any]) -> list[str] | None:
    texts = [text_of(item) for item in items]
    return None if None in texts else list(map(str, texts))


def _itself(
    queries: list[str], documents: list[str], rows: Sequence[dict[Any, int] | None]
) -> list[tuple[int, int]]:
    """Which documents are which queries: those with the same text, or that text and a title.

    An id alone does not show it, since many sets number both kinds from 0.
    """
    first = {text: row for row, text in reversed(list(enumerate(documents)))}
    same = {(row, first[text]) for row, text in enumerate(queries) if text in first}
    if rows[0] and rows[1]:
        by_id = ((rows[0][key], rows[1][key]) for key in rows[0].keys() & rows[1].keys())
        same |= {(q, d) for q, d in by_id if documents[d].endswith(f" {queries[q]}")}
    return sorted(same)


def _are_texts(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and all(isinstance(item, str) for item in part)


def _row_numbers(part: Any) -> dict[Any, int] | None:
    keyed = isinstance(part, Mapping) and _texts(part.values())
    return {key: row for row, key in enumerate(part)} if keyed else None


def _pairs(
    relevant: Mapping[Any, Any], queries: dict[Any, int] | None, documents: dict[Any, int] | None
) -> list[tuple[Any, Any, float]]:
    """Judgements by row number. Those of other queries are unused."""
    pairs = []
    for query, document, grade in judgements_of(relevant):
        if queries is not None and query not in queries:
            continue
        if documents is None or document in documents:
            row = document if documents is None else documents[document]
            pairs.append((query if queries is None else queries[query], row, grade))
        elif grade > 0:
            raise InputError(
                f"the document {document!r} answers the query {query!r}, but is not among the "
                "documents; add it, or leave that judgement out"
            )
    if not pairs:
        raise InputError("`relevant` names none of the queries; its keys must be their ids")
    if any(isinstance(number, str) for pair in pairs for number in pair):
        raise InputError("`relevant` holds ids, so give queries and documents as mappings by id")
    return sorted(pairs)  # The order of a set differs between processes.
