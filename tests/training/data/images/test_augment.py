import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, map_coordinates

from phasescope.training.data.images.augment import DRAWS_PER_VIEW, simclr_view

NAMES = "area aspect across down flip jitter brightness contrast saturation hue grey blur sigma"
UNCHANGED = dict.fromkeys(NAMES.split(), 0.5) | {"area": 1, "jitter": 0}


def uniform(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(len(shape)))


def view(image, **draws):
    row = torch.tensor([list((UNCHANGED | draws).values())])
    return simclr_view(image[None], row, min_area=0.25, colour=1.0, blur=True)[0]


def luma(image):
    return torch.tensordot(torch.tensor([0.299, 0.587, 0.114]), image, 1)


IMAGE = 0.4 + 0.1 * uniform(3, 40, 40)


@pytest.mark.parametrize(
    ("draws", "expected"),
    [
        ({}, IMAGE),
        ({"flip": 0}, IMAGE.flip(2)),
        ({"brightness": 1}, 1.8 * IMAGE),
        ({"brightness": 1, "hue": 1, "jitter": 0.9}, IMAGE),
        ({"contrast": 0}, IMAGE.mean() + 0.2 * (IMAGE - IMAGE.mean())),
        ({"saturation": 0}, luma(IMAGE) + 0.2 * (IMAGE - luma(IMAGE))),
        ({"grey": 0}, luma(IMAGE).expand(3, -1, -1)),
        ({"blur": 0, "sigma": 1}, gaussian_filter(IMAGE, 2, mode="nearest", radius=2, axes=(1, 2))),
    ],
)
def test_each_distortion_alone(draws, expected):
    np.testing.assert_allclose(view(IMAGE, **draws), expected, atol=1e-5)


def test_the_smallest_crop_in_the_top_right_corner():
    places = (np.arange(40) + 0.5) / 2 - 0.5
    grid = np.meshgrid(places, places + 20, indexing="ij")
    expected = [map_coordinates(plane, grid, order=1, mode="nearest") for plane in IMAGE.numpy()]
    np.testing.assert_allclose(view(IMAGE, area=0, across=1, down=0), expected, atol=1e-5)


def test_five_full_turns_of_hue_come_back_and_keep_the_brightness():
    turned = view(IMAGE, hue=1)
    assert (turned - IMAGE).abs().mean() > 0.01
    torch.testing.assert_close(luma(turned), luma(IMAGE))
    for _ in range(4):
        turned = view(turned, hue=1)
    np.testing.assert_allclose(turned, IMAGE, atol=1e-4)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_view_does_not_depend_on_the_rest_of_its_batch(channels):
    images, draws = uniform(12, channels, 20, 20), uniform(12, DRAWS_PER_VIEW)
    settings = {"min_area": 0.08, "colour": 2.0, "blur": True}
    together = simclr_view(images, draws, **settings)
    alone = [simclr_view(images[[row]], draws[[row]], **settings) for row in range(12)]
    torch.testing.assert_close(together, torch.cat(alone))
    assert 0 <= together.min() < together.max() <= 1 + 1e-6
