"""Settings of image data, ResNets, and the methods beyond InfoNCE."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from phasescope.training.config.section import Section, Share


class ImageData(Section):
    kind: Literal["images"] = "images"
    # Class folders, CIFAR-10, IDX files or an array file; or cifar10, fashion-mnist or digits.
    path: str | None = None
    # The side of the square that the model sees. By default, the arrays' own, or 224 for files.
    size: Annotated[int, Field(ge=4, le=2048)] | None = None
    # Use only the first classes, and only the first images of each.
    classes: Annotated[int, Field(ge=2)] | None = None
    per_class: PositiveInt | None = None
    # "none" gives one view, the image itself; "simclr" gives two distorted ones.
    augment: Literal["none", "simclr"] = "simclr"
    min_area: Share = 0.08
    colour: Annotated[float, Field(ge=0, le=2)] = 1.0
    blur: bool = False
    # The share of the images whose embeddings are recorded. By default, up to 2,048 images.
    probe_share: Share | None = None
    skip_broken: bool = False
    # Files whose pixels would take more memory than this are streamed, by this many processes.
    memory_mb: NonNegativeInt = 2048
    workers: NonNegativeInt = 8


class ResNetModel(Section):
    kind: Literal["resnet"] = "resnet"
    depth: Literal[18, 50] = 18
    stem: Literal["imagenet", "cifar"] = "cifar"
    width: Annotated[int, Field(ge=1, le=512)] = 64
    # The projector's hidden layer.
    hidden: PositiveInt = 2048
    output: PositiveInt = 3


class SupConMethod(Section):
    kind: Literal["supcon"] = "supcon"
    temperature: PositiveFloat = 0.2
    alpha: Share = 1.0


class SimClrMethod(Section):
    kind: Literal["simclr"] = "simclr"
    temperature: PositiveFloat = 0.5
    distance: Literal["euclidean", "cosine"] = "cosine"


class ByolMethod(Section):
    kind: Literal["byol"] = "byol"
    # The predictor's hidden layer.
    hidden: PositiveInt = 64
    # The share of the target that an update at the peak learning rate keeps.
    momentum: Annotated[float, Field(ge=0, le=1)] = 0.99


class SimSiamMethod(Section):
    kind: Literal["simsiam"] = "simsiam"
    hidden: PositiveInt = 64


class VicRegMethod(Section):
    kind: Literal["vicreg"] = "vicreg"
    # The authors' 25, 25 and 1, scaled so that the other methods' learning rates suit it.
    invariance: NonNegativeFloat = 1.0
    variance: NonNegativeFloat = 1.0
    covariance: NonNegativeFloat = 0.04


class BarlowTwinsMethod(Section):
    kind: Literal["barlow-twins"] = "barlow-twins"
    # The weight of the off-diagonal terms. By default, 1 / model.output.
    redundancy: NonNegativeFloat | None = None


VisionData = ImageData
VisionModel = ResNetModel
VisionMethod = (
    SupConMethod | SimClrMethod | ByolMethod | SimSiamMethod | VicRegMethod | BarlowTwinsMethod
)
