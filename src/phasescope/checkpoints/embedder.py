"""From one checkpoint to the embeddings of any probe: `embedder.load(checkpoint).embed(probe)`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from phasescope.checkpoints.functions import (
    Function,
    describe,
    import_function,
    needs_argument,
    version_of,
)
from phasescope.checkpoints.pipeline import Pipeline
from phasescope.checkpoints.series import Checkpoint, Source
from phasescope.checkpoints.weights import load_weights
from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.checkpoint import towers_in
from phasescope.core.criterion import VECTOR_CHOICES, Criterion, Direction, Precision, Similarity
from phasescope.core.errors import InputError
from phasescope.integrations import conventions
from phasescope.recording import Examples
from phasescope.recording.embedding import embed_examples
from phasescope.recording.examples import DOCUMENTS, QUERIES, Embed

_PLAIN_PIXELS = (
    "The model gets the images at their own size, with values from 0 to 1. If it was trained on "
    "resized or normalized images, name that step with --transform."
)
_ONE_TOWER = (
    "This one encoder embeds both queries and documents. If each has its own, save the two in "
    "every checkpoint, as the subfolders question_encoder and ctx_encoder."
)


class BrokenCheckpoint(InputError):
    """One checkpoint cannot be loaded. The others may well be whole."""


class Options(TypedDict, total=False):
    """The arguments of `scan` that say how to embed, and what to judge by."""

    embed: Function | str | None
    transform: Function | str | None
    prefix: str | None
    prompts: Mapping[str, str] | None
    device: str | None
    batch_size: int
    select: str | None
    select_direction: Direction | None
    similarity: Similarity | None
    pooling: conventions.Pooling | None
    truncate_dim: int | None
    precision: Precision | None


class Embedder:
    """How checkpoints become models, and examples become embeddings. The arguments are `scan`'s.

    Attributes:
        users: The user's criterion, of which the pooling bears on the embeddings.
        notes: Cautions for the user so far, as an ordered set.
    """

    def __init__(
        self,
        load: Function | str | None = None,
        embed: Function | str | None = None,
        transform: Function | str | None = None,
        prefix: str | None = None,
        prompts: Mapping[str, str] | None = None,
        users: Criterion | None = None,
        device: str | None = None,
        batch_size: int = 64,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        given = {"--load": load, "--embed": embed, "--transform": transform}
        functions = [import_function(given[flag], flag) for flag in given]
        self.build, self.embed, self.transform = functions
        self.prefix, self.prompts, self.users = prefix, dict(prompts or {}), users or Criterion()
        self.device, self.batch_size, self.notes = _usable(device), batch_size, dict[str, None]()
        self._versions = [function and version_of(function) for function in functions]
        self._pipelines: list[Pipeline] = []  # One, or one for queries and one for documents.
        self.usual_embed(None, self.prompts)  # It checks the prompts and the pooling.

    @classmethod
    def of(cls, load: Function | str | None = None, **options: Any) -> Self:
        """The embedder for these `Options`."""
        metric, better = options.pop("select", None), options.pop("select_direction", None)
        vectors = {name: options.pop(name, None) for name in VECTOR_CHOICES}
        users = Criterion.by("user", metric=metric, better=better, **vectors)
        return cls(load, users=users, **options)

    def serving(self, sources: Sequence[Source], base: Source | None = None) -> Self:
        """The embedder of one run's checkpoints, in order, and of the model that it began with."""
        pairs = [] if self.build else list(filter(None, map(_towers, sources)))
        towers = zip(zip(*pairs, strict=True), _towers(base) or (base, base), strict=False)
        embedder = copy(self)
        series = list(towers) or [(tuple(sources), base)]
        embedder._pipelines = [Pipeline(*one, bool(self.users.pooling)) for one in series]
        return embedder

    @property
    def version(self) -> str:
        """Embeddings may be compared only if this is the same for them all."""
        parts: list[Any] = [self._versions, self.prefix, self.prompts]
        if self.build is None or self.users.pooling:
            parts += [self.users.pooling, [pipeline.settings for pipeline in self._pipelines]]
        return json.dumps(parts, sort_keys=True)

    def load(self, checkpoint: Checkpoint) -> "Encoder":
        """The model, with every weight from a checkpoint of the series that this is `serving`."""
        sources: Sequence[Source] = [checkpoint.source] * len(self._pipelines)
        if self.build is not None:
            models = [self._built(checkpoint, self.build)]
        elif checkpoint.is_file:
            raise InputError(
                f"{checkpoint.name} holds only weights; name a function that builds the model, "
                "as in --load model.py:build"
            )
        else:
            # Two towers may both have begun as one base.
            sources = (len(sources) > 1 and _towers(checkpoint.source)) or sources
            with _loading(checkpoint):
                models = [
                    pipeline.load(source)
                    for pipeline, source in zip(self._pipelines, sources, strict=True)
                ]
        towers = list(map(_Tower, self._pipelines, sources, models))
        criterion = conventions.declared(models[0], self.users, usual=self.embed is None)
        return Encoder(self, checkpoint, towers, criterion)

    def complete(self, folder: Path, source: Source) -> None:
        """Give a copy of a checkpoint the tokenizer and pooling that it has from elsewhere."""
        copies, originals = _towers(folder) or [folder], _towers(source) or [source]
        for pipeline, one, original in zip(self._pipelines, copies, originals, strict=False):
            pipeline.complete(one, original, with_modules=self.build is None)

    def usual_embed(self, preprocessor: Any, prompts: Mapping[str, str]) -> dict[str, Embed]:
        pooling: Any = self.users.pooling
        return conventions.usual_embed(preprocessor, prompts, pooling=pooling)

    def _built(self, checkpoint: Checkpoint, build: Function) -> nn.Module:
        if needs_argument(build):
            with _loading(checkpoint):
                return _checked_module(build(checkpoint.location))
        try:
            model = _checked_module(build())
        except Exception as error:
            raise InputError(f"the function of --load failed: {describe(error)}") from error
        with _loading(checkpoint):
            unused = load_weights(model, checkpoint.source, self.prefix)
        if unused:
            count = f"{len(unused):,} of the files' tensors"
            self.notes[f"The model has no place for {count}, such as {unused[0]}."] = None
        return model


class _Tower(NamedTuple):
    pipeline: Pipeline
    source: Source
    model: Any


class Encoder:
    """One checkpoint, loaded.

    Attributes:
        model: It holds all the weights. After any change to them, `embed` uses the new ones.
        criterion: How it is pooled, and how it says that its embeddings are to be compared.
    """

    def __init__(
        self, how: Embedder, checkpoint: Checkpoint, towers: list[_Tower], criterion: Criterion
    ) -> None:
        self._how, self._checkpoint, self._towers = how, checkpoint, towers
        models = [tower.model for tower in towers]
        self.model: nn.Module = nn.ModuleList(models) if models[1:] else models[0]
        self.criterion = criterion

    def embed(self, examples: Examples) -> Any:
        """The embeddings of a probe, in the form that `Recorder.record` takes."""
        name = self._checkpoint.name
        try:
            embed = {role: self._function(role, examples) for role in examples.parts}
            self.model.to(self._how.device)
            return embed_examples(self.model, examples, embed, self._how.batch_size)
        except BrokenCheckpoint:
            raise
        except torch.OutOfMemoryError as error:
            raise InputError(f"{name} runs out of memory; lower --batch-size") from error
        except Exception as error:  # The model is someone else's, and can fail in any way.
            cause = describe(error).partition("; pass embed=")[0]
            flags = "--transform or --embed" if examples.has_images else "--embed"
            raise InputError(
                f"the probe {examples.source} does not fit {name} ({cause}); give another probe, "
                f"or say how to feed the model with {flags}"
            ) from error

    def snapshots(self, probes: Mapping[str, Examples]) -> dict[str, tuple[Floats, Criterion]]:
        """For each probe, its N×d embeddings with any queries first, and what to judge them by."""
        found = {}
        for name, examples in probes.items():
            z = self.embed(examples)
            if isinstance(z, Mapping) and z.keys() != {QUERIES, DOCUMENTS}:
                raise InputError(
                    f"the model gives the layers {list(z)}; pick one of them with --embed"
                )
            z = np.concatenate([z[QUERIES], z[DOCUMENTS]]) if isinstance(z, Mapping) else z
            criterion = self._how.users.over(examples.criterion).over(self.criterion)
            found[name] = to_matrix(z, f"the embeddings of {name}", finite=False), criterion
        return found

    def _function(self, role: str, examples: Examples) -> Embed:
        """What embeds one part of a probe, whose inputs are all texts or all image files."""
        how, tower = self._how, self._towers[-1 if role == DOCUMENTS else 0]
        model, images, preprocessor = tower.model, isinstance(examples.parts[role][0], Path), None
        prompts = examples.prompts_for(model) | how.prompts
        _check_takes(model, images=images)
        if role == DOCUMENTS and len(self._towers) == 1 and type(model).__name__.startswith("DPR"):
            how.notes[_ONE_TOWER] = None
        if conventions.is_transformer(model) and not (how.transform if images else how.embed):
            with _loading(self._checkpoint):
                preprocessor = tower.pipeline.preprocessor(tower.source, images=images)
        is_known = conventions.is_transformer(model) or hasattr(model, "encode")
        usual = how.usual_embed(preprocessor, prompts)[role] if is_known else None
        prepares_itself = preprocessor or conventions.is_sentence_transformer(model) or not images
        if usual and prepares_itself and not how.embed and not (images and how.transform):
            return lambda _, batch: usual(model, batch)
        prepare: Function = partial(_prompted, prompts.get(role, ""))
        if images:
            prepare = partial(self._pixels, model, preprocessor)
        embed = how.embed or usual or (lambda model, batch: model(batch))
        return lambda _, batch: embed(model, prepare(batch))

    def _pixels(self, model: nn.Module, processor: Any, files: Sequence[Path]) -> Tensor:
        pictures = list(map(conventions.opened, files))
        if transform := self._how.transform:
            pixels = torch.stack([torch.as_tensor(transform(picture)) for picture in pictures])
        elif processor:
            pixels = processor(images=pictures, return_tensors="pt")["pixel_values"]
        else:
            self._how.notes[_PLAIN_PIXELS] = None
            pixels = _plain_pixels(pictures, model)
        weight = next(model.parameters(), pixels)
        return pixels.to(weight.device, weight.dtype if pixels.is_floating_point() else None)


def _towers(source: Source | None) -> tuple[Path, Path] | None:
    return towers_in(source) if isinstance(source, Path) else None


def _check_takes(model: Any, *, images: bool) -> None:
    if conventions.is_transformer(model) and not conventions.has_two_modalities(model):
        takes = ["image" if model.main_input_name == "pixel_values" else "text"]
    else:
        takes = getattr(model, "modalities", ["image", "text"])
    if ("image" if images else "text") not in takes:
        raise InputError(f"the model takes {'texts' if images else 'images'}")


def _prompted(prompt: str, texts: Sequence[str]) -> list[str]:
    return [prompt + text for text in texts]


def _plain_pixels(pictures: list[Image.Image], model: nn.Module) -> Tensor:
    """N×C×H×W from 0 to 1, in grey if the model's first convolution takes one channel."""
    if len({picture.size for picture in pictures}) > 1:
        raise InputError("its images differ in size")
    first = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
    mode = "L" if first is not None and first.in_channels == 1 else "RGB"
    pixels = np.stack([np.atleast_3d(np.array(picture.convert(mode))) for picture in pictures])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255


@contextmanager
def _loading(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise BrokenCheckpoint(f"{checkpoint.name} cannot be loaded: {describe(error)}") from error


def _checked_module(model: Any) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise InputError(f"it returned a {type(model).__name__}, not a torch.nn.Module")
    return model


def _usable(device: str | None) -> torch.device:
    try:
        chosen = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return torch.empty(0, device=chosen).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"the device {device!r} cannot be used ({describe(error)}); leave out --device"
        ) from error
