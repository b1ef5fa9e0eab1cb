"""From one checkpoint to the embeddings of every probe."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from phasescope.checkpoints import images, pretrained
from phasescope.checkpoints.functions import (
    Function,
    describe,
    import_function,
    needs_argument,
    version_of,
)
from phasescope.checkpoints.series import Checkpoint
from phasescope.checkpoints.weights import load_weights
from phasescope.core.errors import InputError
from phasescope.recording import Examples
from phasescope.recording.embedding import embed_examples
from phasescope.recording.examples import UNNAMED


class BrokenCheckpoint(InputError):
    """One checkpoint cannot be loaded. The others may well be whole."""


@dataclass(frozen=True)
class Embedder:
    """How checkpoints become models, and examples become embeddings. See `scan` for the fields."""

    load: Function | None
    embed: Function | None
    transform: Function | None
    prefix: str | None
    prompts: Mapping[str, str]
    base: Path | str | None
    device: torch.device
    batch_size: int
    notes: dict[str, None] = field(default_factory=dict, init=False)  # An ordered set.

    @classmethod
    def of(
        cls,
        load: Function | str | None,
        embed: Function | str | None,
        transform: Function | str | None,
        prefix: str | None,
        prompts: Mapping[str, str] | None,
        base: Path | str | None,
        device: str | None,
        batch_size: int,
    ) -> Self:
        """Check the user's choices, and import the functions that are given by name."""
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        return cls(
            None if load is None else import_function(load, "--load"),
            None if embed is None else import_function(embed, "--embed"),
            None if transform is None else import_function(transform, "--transform"),
            prefix,
            dict(prompts or {}),
            base,
            _usable(device),
            batch_size,
        )

    @property
    def version(self) -> str:
        """Embeddings may be compared only if this is the same for them all."""
        functions = [f and version_of(f) for f in (self.load, self.embed, self.transform)]
        return json.dumps([functions, self.prefix, self.prompts], sort_keys=True)

    def __call__(self, checkpoint: Checkpoint, probes: Mapping[str, Examples]) -> dict[str, Any]:
        """The embeddings of each probe. The model is freed before the next one is loaded."""
        model, embeddings = self._model(checkpoint), {}
        for name, file in probes.items():
            try:
                feed = self._images if file.has_images else self._texts
                examples, embed = feed(file, model, self._preprocessor(checkpoint, model, file))
                model.to(self.device)
                embeddings[name] = embed_examples(model, examples, embed, self.batch_size)
            except BrokenCheckpoint:
                raise
            except torch.OutOfMemoryError as error:
                raise InputError(
                    f"{checkpoint.name} runs out of memory; lower --batch-size"
                ) from error
            except Exception as error:  # The model is someone else's, and can fail in any way.
                raise self._misfit(checkpoint, file, error) from error
        return embeddings

    def _model(self, checkpoint: Checkpoint) -> Any:
        if self.load is None and checkpoint.is_file:
            raise InputError(
                f"{checkpoint.name} holds only weights; name a function that builds the model, "
                "as in --load model.py:build"
            )
        if self.load is None or needs_argument(self.load):
            with _loading(checkpoint):
                if self.load is None:
                    return pretrained.load_model(checkpoint.source)
                return _checked_module(self.load(checkpoint.location))
        try:
            model = _checked_module(self.load())
        except Exception as error:
            raise InputError(f"the function of --load failed: {describe(error)}") from error
        with _loading(checkpoint):
            unused = load_weights(model, Path(checkpoint.source), self.prefix)
        if unused:
            count = f"{len(unused):,} of the files' tensors"
            self.notes[f"The model has no place for {count}, such as {unused[0]}."] = None
        return model

    def _preprocessor(self, checkpoint: Checkpoint, model: Any, file: Examples) -> Any:
        """A Hugging Face model's tokenizer or image processor, unless the user does its job."""
        if not hasattr(model, "main_input_name"):
            return None
        takes_images = model.main_input_name == "pixel_values"
        if takes_images != file.has_images and not hasattr(model, "get_image_features"):
            raise InputError(f"the model takes {'images' if takes_images else 'texts'}")
        if self.transform if file.has_images else self.embed:
            return None
        with _loading(checkpoint):
            source = checkpoint.source
            return pretrained.load_preprocessor(source, self.base, images=file.has_images)

    def _texts(self, file: Examples, model: Any, tokenizer: Any) -> tuple[Examples, Any]:
        parts = dict(file.parts)
        embed: Any = self.embed
        if embed is None and (tokenizer is not None or hasattr(model, "encode")):
            from phasescope.integrations.pooling import usual_embed  # It needs transformers.

            embed = usual_embed(tokenizer, self.prompts)
        else:
            for role in parts.keys() & self.prompts.keys():
                parts[role] = [self.prompts[role] + text for text in parts[role]]
        return Examples.of(file.probe, parts.get(UNNAMED, parts)), embed

    def _images(self, file: Examples, model: Any, processor: Any) -> tuple[Examples, Any]:
        if not (processor or self.transform or images.prepares_images(model)):
            self.notes[images.PLAIN_PIXELS] = None
        embed = partial(images.embed_files, processor, self.transform, self.embed)
        return file, embed

    def _misfit(self, checkpoint: Checkpoint, file: Examples, error: Exception) -> InputError:
        cause = describe(error).partition("; pass embed=")[0]
        flags = "--transform or --embed" if file.has_images else "--embed"
        return InputError(
            f"the probe {file.path} does not fit {checkpoint.name} ({cause}); give another probe, "
            f"or say how to feed the model with {flags}"
        )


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
