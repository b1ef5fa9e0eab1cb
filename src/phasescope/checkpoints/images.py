"""Feeding image files to a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from phasescope.checkpoints.functions import Function
from phasescope.core.errors import InputError

PLAIN_PIXELS = (
    "The model gets the images at their own size, with values from 0 to 1. If it was trained on "
    "resized or normalized images, name that step with --transform."
)


def prepares_images(model: nn.Module) -> bool:
    """Whether it is a sentence transformer, which takes images as they are."""
    return hasattr(model, "encode") and hasattr(model, "similarity_fn_name")


def embed_files(
    processor: Any,
    transform: Function | None,
    embed: Function | None,
    model: Any,
    files: Sequence[Path],
) -> Any:
    """Embed a batch, prepared by the user's `transform` or else by the model's own `processor`."""
    pictures = [_opened(file) for file in files]
    if transform:
        pixels = torch.stack([torch.as_tensor(transform(picture)) for picture in pictures])
    elif processor:
        pixels = processor(images=pictures, return_tensors="pt")["pixel_values"]
    elif prepares_images(model):
        if "image" not in getattr(model, "modalities", ["image"]):
            raise InputError("the model takes texts")
        return model.encode(pictures, convert_to_tensor=True, show_progress_bar=False)
    else:
        pixels = _plain_pixels(pictures, model)
    weight = next(model.parameters(), pixels)
    pixels = pixels.to(weight.device, weight.dtype if pixels.is_floating_point() else None)
    if embed:
        return embed(model, pixels)
    return _pooled(model, pixels) if hasattr(model, "main_input_name") else model(pixels)


def _opened(file: Path) -> Image.Image:
    """As torchvision's ImageFolder opens it, since the model was most likely trained so."""
    with Image.open(file) as picture:
        return picture.convert("RGB")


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
