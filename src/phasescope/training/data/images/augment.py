"""SimCLR's augmentation (Chen et al., 2020) for a whole batch at once, on any device.

The randomness comes in as one row of numbers for each image. So a view does not depend on the other
images of its batch, nor on how the batch is shared among processes.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from phasescope.core.accelerators import upload

# Uniform numbers that one view uses: for the crop, the colour and the blur.
_DRAWS = (5, 6, 2)
DRAWS_PER_VIEW = sum(_DRAWS)

MAX_ASPECT = 4 / 3
JITTER_CHANCE, GREY_CHANCE, BLUR_CHANCE = 0.8, 0.2, 0.5
# At strength 1: the largest change of brightness, contrast and saturation, and of hue in turns.
MAX_FACTOR_CHANGE, MAX_HUE_TURN = 0.8, 0.2
BLUR_SIGMAS = (0.1, 2.0)

# RGB to brightness and two axes of colour (NTSC's YIQ), in which hue is an angle.
_YIQ = ((0.299, 0.587, 0.114), (0.596, -0.274, -0.322), (0.211, -0.523, 0.312))


def simclr_view(
    images: Tensor, draws: Tensor, *, min_area: float, colour: float, blur: bool
) -> Tensor:
    """Crop, flip, recolour and blur N×C×H×W images in [0, 1], given N×13 draws in [0, 1).

    A crop keeps at least `min_area` of the image. `colour` is SimCLR's strength of distortion.
    """
    for_crop, for_colour, for_blur = draws.split(_DRAWS, dim=1)
    views = _recolour(_crop_and_flip(images, for_crop, min_area), for_colour, colour)
    return _blur(views, for_blur) if blur else views


def _crop_and_flip(images: Tensor, draws: Tensor, min_area: float) -> Tensor:
    area, aspect, across, down, flip = draws.T
    side = (min_area + (1 - min_area) * area).sqrt()
    stretch = MAX_ASPECT ** (aspect - 0.5)
    width, height = (side * stretch).clamp(max=1), (side / stretch).clamp(max=1)
    x = _positions(images.shape[3], torch.where(flip < 0.5, -width, width), across)
    y = _positions(images.shape[2], height, down)
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), dim=3)
    return functional.grid_sample(images, grid, align_corners=False)


def _positions(pixels: int, extent: Tensor, draws: Tensor) -> Tensor:
    """N×pixels places in [−1, 1] along one axis of each crop. A negative extent flips it."""
    edge = 1 - 1 / pixels
    centres = torch.linspace(-edge, edge, pixels, dtype=extent.dtype, device=extent.device)
    places = extent[:, None] * centres + _signed(draws, 1 - extent.abs())[:, None]
    # This repeats the border. grid_sample's own mode for that is missing on MPS.
    return places.clamp(-edge, edge)


def _recolour(images: Tensor, draws: Tensor, strength: float) -> Tensor:
    jitter = strength * (draws[:, :1] < JITTER_CHANCE)
    factors = (1 + _signed(draws[:, 1:4], MAX_FACTOR_CHANGE * jitter)).clamp(min=0)
    brightness, contrast, saturation = factors.T[..., None, None]
    pixels = (images.flatten(2) * brightness).clamp_(0, 1)
    pixels = torch.lerp(pixels.mean(dim=(1, 2), keepdim=True), pixels, contrast).clamp_(0, 1)
    if images.shape[1] == 3:
        turn = _signed(draws[:, 4], 2 * math.pi * MAX_HUE_TURN * jitter[:, 0])
        saturation = saturation.flatten() * (draws[:, 5] >= GREY_CHANCE)
        pixels = (_colour_maps(turn, saturation) @ pixels).clamp_(0, 1)
    return pixels.reshape(images.shape)


def _colour_maps(turn: Tensor, saturation: Tensor) -> Tensor:
    """N×3×3 maps of RGB that turn the hue, scale the saturation and keep the brightness."""
    maps = turn.new_zeros(len(turn), 3, 3)
    maps[:, 0, 0] = 1
    maps[:, 1, 1] = maps[:, 2, 2] = saturation * turn.cos()
    maps[:, 2, 1] = saturation * turn.sin()
    maps[:, 1, 2] = -maps[:, 2, 1]
    to_yiq = torch.tensor(_YIQ, dtype=turn.dtype)
    return upload(to_yiq.inverse(), turn.device) @ maps @ upload(to_yiq, turn.device)


def _blur(images: Tensor, draws: Tensor) -> Tensor:
    """A Gaussian over a tenth of the side, as one grouped convolution along each axis."""
    reach = max(1, min(images.shape[2:]) // 20)
    offsets = torch.arange(-reach, reach + 1, device=images.device)
    sigma = BLUR_SIGMAS[0] + (BLUR_SIGMAS[1] - BLUR_SIGMAS[0]) * draws[:, 1:]
    bells = (-0.5 * (offsets / sigma) ** 2).softmax(dim=1)
    kernels = torch.where(draws[:, :1] < BLUR_CHANCE, bells, offsets == 0)
    kernels = kernels.repeat_interleave(images.shape[1], dim=0)[:, None]
    planes = functional.pad(images.flatten(0, 1)[None], [reach] * 4, mode="replicate")
    for kernel in (kernels[..., None], kernels[..., None, :]):
        planes = functional.conv2d(planes, kernel, groups=len(kernels))
    return planes.reshape(images.shape)


def _signed(draws: Tensor, bound: Tensor) -> Tensor:
    return (2 * draws - 1) * bound
