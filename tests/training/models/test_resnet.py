import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

from phasescope.core.errors import InputError
from phasescope.training.models.resnet import ResNet
from phasescope.training.tasks.image_batches import standardize, to_unit_range

# ImageNet's bell cote, castle, monastery, palace and stupa.
TEMPLE_LIKE = {442, 483, 663, 698, 832}


@pytest.mark.parametrize(("depth", "parameters"), [(18, 11_689_512), (50, 25_557_032)])
def test_the_standard_sizes(depth, parameters):
    network = ResNet(depth, classes=1000)
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters


@pytest.mark.parametrize(("depth", "features"), [(18, 16), (50, 64)])
@pytest.mark.parametrize(("stem", "side"), [("cifar", 4), ("imagenet", 1)])
def test_width_stem_and_channels(depth, features, stem, side):
    network, shapes = ResNet(depth, stem=stem, width=2, channels=1), []
    network.layer4.register_forward_hook(lambda _, inputs, maps: shapes.append(maps.shape))
    assert network(torch.ones(2, 1, 32, 32)).shape == (2, network.features)
    assert shapes == [(2, features, side, side)]


@pytest.mark.slow
@pytest.mark.parametrize("depth", [18, 50])
def test_published_weights_load_strictly_and_recognise_a_temple(depth):
    try:
        weights = hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"the weights cannot be downloaded: {error}")
    network = ResNet(depth, classes=1000).eval()
    network.load_state_dict(load_file(weights), strict=True)
    photograph = torch.from_numpy(load_sample_image("china.jpg")[::2, ::2].copy())
    with torch.no_grad():
        chances = network(standardize(to_unit_range(photograph[None]))).softmax(dim=1)[0]
    assert chances.argmax().item() in TEMPLE_LIKE


@pytest.mark.parametrize("settings", [{"depth": 34}, {"width": 0}, {"stem": "mnist"}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        ResNet(**settings)
