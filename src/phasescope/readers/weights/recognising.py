"""Tell a file of weights from a file of embeddings, without loading either."""

import re
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.core.pickles import outline_of
from phasescope.readers import names
from phasescope.readers.arrays.formats import is_array_file, open_arrays
from phasescope.readers.files import suffix_of

_WEIGHT_NAME = re.compile(
    r".*\.(ckpt|keras|onnx|gguf|pth\.tar|weights\.h5)"
    r"|(pytorch_model|adapter_model|flax_model|tf_model)([-.].*)?\.(bin|safetensors|msgpack|h5)"
    r"|model(-\d+-of-\d+)?\.safetensors"
)
_TORCH_SUFFIXES = (".pt", ".pth", ".bin")
_PARAMETER = re.compile(
    r"(.*[./])?(weight|bias|kernel|running_mean|exp_avg|lora_[AB]|prompt_embeddings)(:0)?"
    r"|(.*[./])?(weight_[ih]h_l\d+|in_proj_weight)"
    r"|_metadata"  # torch adds this to the state of every module.
)


def is_weight_file(path: Path) -> bool:
    """Whether it is named as a framework's weights, or holds parameters and no embeddings."""
    if _WEIGHT_NAME.fullmatch(path.name.lower()):
        return True
    arrays = _names_of_arrays(path)
    parameters = [name for name in arrays if _PARAMETER.fullmatch(name)]
    # A lone array called `weight` may be each example's, but not one called `fc.weight`.
    is_model = len(parameters) > 1 or any(re.search("[./_]", name) for name in parameters)
    if arrays == ["weight"] and suffix_of(path) != ".npy":
        is_model = True
    return is_model and not names.find(arrays, (*names.EMBEDDINGS, *names.QUERIES))


def _names_of_arrays(path: Path) -> list[str]:
    if suffix_of(path) in _TORCH_SUFFIXES:
        return outline_of(path).tensors
    if suffix_of(path) == ".npy" or not is_array_file(path):
        return []
    try:
        return list(open_arrays(path))
    except InputError:
        return []  # The reader that needs the file will say what is wrong with it.
