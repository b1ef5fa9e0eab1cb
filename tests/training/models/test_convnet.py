import pytest
import torch

from phasescope.core.errors import InputError
from phasescope.training.config import load_config
from phasescope.training.models.encoders import build_encoder


@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 7, 9), (3, 1, 1)])
@pytest.mark.parametrize("channels", [[4], [4, 6, 8]])
def test_it_embeds_images_of_any_size(shape, channels):
    config = load_config("cifar10-convnet", {"model.channels": channels, "model.output": 5})
    network = build_encoder(config, shape)
    embeddings = network(torch.randn(6, *shape))
    embeddings.square().sum().backward()
    assert embeddings.shape == (6, 5)
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())


def test_it_refuses_rows_that_are_not_images():
    with pytest.raises(InputError, match="a convnet takes images"):
        build_encoder(load_config("cifar10-convnet"), (12,))
