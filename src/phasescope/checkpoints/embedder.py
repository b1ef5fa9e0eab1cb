"""From one checkpoint to the embeddings of every probe."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from phasescope.checkpoints import pretrained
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

_PLAIN_PIXELS = (
    "The model gets the images at their own size, with values from 0 to 1. If it was trained on "
    "resized or normalized images, name that step with --transform."
)


class BrokenCheckpoint(InputError):
    """One checkpoint cannot be loaded. The others may well be whole."""


class Embedder:
    """How checkpoints become models, and examples become embeddings. The arguments are `scan`'s.

    Attributes:
        version: Embeddings may be compared only if this is the same for them all.
        notes: Cautions for the user so far, as an ordered set.
    """

    def __init__(
        self,
        load: Function | str | None,
        embed: Function | str | None,
        transform: Function | str | None,
        prefix: str | None,
        prompts: Mapping[str, str],
        base: Path | str | None,
        device: str | None,
        batch_size: int,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        given = {"--load": load, "--embed": embed, "--transform": transform}
        functions = [import_function(given[flag], flag) for flag in given]
        self.load, self.embed, self.transform = functions
        self.prefix, self.prompts, self.base = prefix, dict(prompts), base
        self.device, self.batch_size, self.notes = _usable(device), batch_size, dict[str, None]()
        versions = [function and version_of(function) for function in functions]
        self.version = json.dumps([versions, prefix, self.prompts], sort_keys=True)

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
            from phasescope.integrations.conventions import usual_embed  # It needs transformers.

            embed = usual_embed(tokenizer, self.prompts)
        else:
            for role in parts.keys() & self.prompts.keys():
                parts[role] = [self.prompts[role] + text for text in parts[role]]
        return Examples.of(file.probe, parts.get(UNNAMED, parts)), embed

    def _images(self, file: Examples, model: Any, processor: Any) -> tuple[Examples, Any]:
        return file, partial(self._embed_images, processor)

    def _embed_images(self, processor: Any, model: Any, files: Sequence[Path]) -> Any:
        # As torchvision's ImageFolder opens them, since the model was most likely trained so.
        pictures = [Image.open(file).convert("RGB") for file in files]
        if transform := self.transform:
            pixels = torch.stack([torch.as_tensor(transform(picture)) for picture in pictures])
        elif processor:
            pixels = processor(images=pictures, return_tensors="pt")["pixel_values"]
        elif hasattr(model, "encode") and hasattr(model, "similarity_fn_name"):
            if "image" not in getattr(model, "modalities", ["image"]):
                raise InputError("the model takes texts")
            return model.encode(pictures, convert_to_tensor=True, show_progress_bar=False)
        else:
            self.notes[_PLAIN_PIXELS] = None
            pixels = _plain_pixels(pictures, model)
        weight = next(model.parameters(), pixels)
        pixels = pixels.to(weight.device, weight.dtype if pixels.is_floating_point() else None)
        if self.embed:
            return self.embed(model, pixels)
        return _pooled(model, pixels) if hasattr(model, "main_input_name") else model(pixels)

    def _misfit(self, checkpoint: Checkpoint, file: Examples, error: Exception) -> InputError:
        cause = describe(error).partition("; pass embed=")[0]
        flags = "--transform or --embed" if file.has_images else "--embed"
        return InputError(
            f"the probe {file.path} does not fit {checkpoint.name} ({cause}); give another probe, "
            f"or say how to feed the model with {flags}"
        )


def _plain_pixels(pictures: list[Image.Image], model: nn.Module) -> Tensor:
    """N×C×H×W from 0 to 1, in grey if the model's first convolution takes one channel."""
    if len({picture.size for picture in pictures}) > 1:
        raise InputError("its images differ in size")
    first = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
    mode = "L" if first is not None and first.in_channels == 1 else "RGB"
    pixels = np.stack([np.atleast_3d(np.array(picture.convert(mode))) for picture in pictures])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255


def _pooled(model: Any, pixels: Tensor) -> Tensor:
    """A Hugging Face model's image features, or else the mean of its last hidden state."""
    if hasattr(model, "get_image_features"):
        features = model.get_image_features(pixel_values=pixels)
        return getattr(features, "pooler_output", features)
    state = model(pixel_values=pixels, output_hidden_states=True).hidden_states[-1].float()
    return state.mean(dim=1) if state.ndim == 3 else state.mean(dim=(2, 3))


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
