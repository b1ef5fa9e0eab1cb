"""Settings of image data, ResNets, and the methods beyond InfoNCE."""

from typing import Literal

from phasescope.config.section import Section, Share


class ImageData(Section):
    kind: Literal["images"] = "images"
    path: str | None = None


class ResNetModel(Section):
    kind: Literal["resnet"] = "resnet"


class SupConMethod(Section):
    kind: Literal["supcon"] = "supcon"
    alpha: Share = 1.0


VisionData = ImageData
VisionModel = ResNetModel
VisionMethod = SupConMethod
