"""ResNets (He et al., 2016) under torchvision's parameter names, so published weights load."""

from typing import Literal

from torch import Tensor, nn

from phasescope.core.accelerators import traits
from phasescope.core.errors import InputError

Stem = Literal["imagenet", "cifar"]

_BLOCKS_IN_A_STAGE = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}


class ResNet(nn.Module):
    """Maps N×channels×H×W images to N×`features`, or to N×`classes` when that is given.

    Args:
        depth: 18 or 50.
        stem: "cifar" starts with one 3×3 convolution and no pooling, for images near 32 pixels.
        width: Channels in the first stage. 64 is the standard; cost grows with its square.
    """

    def __init__(
        self,
        depth: int = 18,
        *,
        stem: Stem = "imagenet",
        width: int = 64,
        channels: int = 3,
        classes: int | None = None,
    ) -> None:
        super().__init__()
        if depth not in _BLOCKS_IN_A_STAGE:
            raise InputError(f"a ResNet's depth must be 18 or 50, not {depth}")
        if stem not in ("imagenet", "cifar"):
            raise InputError(f"a ResNet's stem must be 'imagenet' or 'cifar', not {stem!r}")
        if width < 1:
            raise InputError(f"a ResNet's width must be at least 1, not {width}")
        small = stem == "cifar"
        self.conv1 = _convolution(channels, width, 3 if small else 7, stride=1 if small else 2)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.Identity() if small else nn.MaxPool2d(3, stride=2, padding=1)

        block = _Basic if depth == 18 else _Bottleneck
        self.features = width
        stages = []
        for stage, count in enumerate(_BLOCKS_IN_A_STAGE[depth]):
            blocks = nn.Sequential()
            for stride in [2 if stage else 1] + [1] * (count - 1):
                blocks.append(block(self.features, width << stage, stride))
                self.features = block.expansion * (width << stage)
            stages.append(blocks)
        self.layer1, self.layer2, self.layer3, self.layer4 = stages
        self.fc = nn.Identity() if classes is None else nn.Linear(self.features, classes)

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(memory_format=traits(images.device).layout)
        maps = self.maxpool(self.bn1(self.conv1(images)).relu_())
        maps = self.layer4(self.layer3(self.layer2(self.layer1(maps))))
        return self.fc(maps.mean(dim=(2, 3)))


class _Basic(nn.Module):
    expansion = 1

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _convolution(width, width, 3), nn.BatchNorm2d(width)
        self.downsample = _shortcut(inputs, width, stride)

    def forward(self, maps: Tensor) -> Tensor:
        branch = self.bn1(self.conv1(maps)).relu_()
        return (self.bn2(self.conv2(branch)) + self.downsample(maps)).relu_()


class _Bottleneck(nn.Module):
    expansion = 4

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = self.expansion * width
        self.conv1, self.bn1 = _convolution(inputs, width, 1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _convolution(width, width, 3, stride), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = _convolution(width, outputs, 1), nn.BatchNorm2d(outputs)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, maps: Tensor) -> Tensor:
        branch = self.bn1(self.conv1(maps)).relu_()
        branch = self.bn2(self.conv2(branch)).relu_()
        return (self.bn3(self.conv3(branch)) + self.downsample(maps)).relu_()


class _Projection(nn.Sequential):
    """A strided 1×1 convolution, taking the stride first.

    The result is the same, but oneDNN's strided kernel corrupts memory when there are few channels
    (github.com/uxlfoundation/oneDNN/issues/6035).
    """

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(_convolution(inputs, outputs, 1), nn.BatchNorm2d(outputs))
        self.stride = stride

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[..., :: self.stride, :: self.stride])


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    unchanged = stride == 1 and inputs == outputs
    return nn.Identity() if unchanged else _Projection(inputs, outputs, stride)


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer
