"""Writing a weighted mean of checkpoints, in the layout of one of them.

This works on the files, so heads and settings that no embedding needs are kept too. Memory holds
the sums for one file, and one checkpoint that is being added to them.
"""

import json
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product, takewhile
from operator import eq
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from phasescope.checkpoints.pretrained import read_json
from phasescope.checkpoints.weights import read_file, without_stand_ins
from phasescope.core.atomic import write_atomically
from phasescope.core.checkpoint import WEIGHT_SUFFIXES, files_of
from phasescope.core.errors import InputError, WriteError

Key = tuple[str, ...]
"""A tensor's subfolder, then the dictionaries that it lies in, then the parts of its name."""
Shapes = Mapping[Key, torch.Size]

_ADAPTER = "adapter_config.json"
_SCALE = ("lora_alpha", "alpha_pattern", "use_rslora")
# Exports for other runtimes and the model card, which would be those of the unmerged weights.
_OUTDATED = re.compile(
    r"^(onnx|openvino|coreml)/|openvino_model|\.(onnx|onnx_data|h5|msgpack|ot|gguf)$|README\.md$"
)
_TRAINERS_STATE = re.compile(r"optimi[sz]er|^optim$|scheduler|^callbacks$|^loops$", re.IGNORECASE)
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}  # Of the layer norms in the first BERTs.
_STATISTICS = ("running_mean", "running_var")
_LORA_A, _LORA_B = ("lora_A", "lora_embedding_A"), ("lora_B", "lora_embedding_B")


def check_alike(checkpoints: Sequence[Path], base: Path | str | None) -> None:
    """Refuse what cannot be averaged, before any time is spent on embedding it."""
    shapes, adapters = {}, {}
    for one in [*checkpoints, *([base] if isinstance(base, Path) else [])]:
        # Loading reports a damaged file, or skips it if so asked.
        with suppress(InputError, json.JSONDecodeError):
            shapes[one], adapters[one] = _shapes_of(one), read_json(one, _ADAPTER)
    for one in list(shapes)[1:]:
        _names_in(one, first := next(iter(shapes)), shapes, is_base=one == base)
        _check_scales(one, first, adapters)


def write_mean(shares: Mapping[Path, float], like: Path, base: Path | None, folder: Path) -> Path:
    """Write Σ share × checkpoint into `folder`, and return what a user would load.

    Args:
        like: The checkpoint that gives the layout, the settings and the integer buffers.
        base: If it has a share, it may name its tensors otherwise, and lack some, such as a head.
    """
    suffix = next((one for one in WEIGHT_SUFFIXES if like.name.endswith(one)), like.suffix)
    shapes = {one: _shapes_of(one) for one in {like, *shares}}
    names = {one: _names_in(one, like, shapes, is_base=one == base) for one in shares}
    for name, file in _own_files(like).items():
        target = folder / (name or f"merged{suffix}")
        if _holds_weights(name):
            _write_weights(target, file, Path(name).parent.parts, names, shares)
        elif not target.exists():  # An adapter's settings are written with its weights.
            write_atomically(target, partial(shutil.copyfile, file))
    return folder if like.is_dir() else folder / f"merged{suffix}"


def _write_weights(
    target: Path,
    file: Path,
    place: Key,
    names: Mapping[Path, Mapping[Key, Key]],
    shares: Mapping[Path, float],
) -> None:
    content = _without_trainer(without_stand_ins(read_file(file)))
    slots = {key: (owner, name) for key, owner, name in _slots(content, place)}
    own = {key: owner[name] for key, (owner, name) in slots.items()}
    first: dict[Any, Key] = {}  # Tied weights are one tensor, and stay so.
    alias = {
        key: first.setdefault((t.data_ptr(), t.shape, t.stride()), key) for key, t in own.items()
    }
    merged, parts = _summed({key: own[key] for key in first.values()}, names, shares)
    settings = file.with_name(_ADAPTER)
    is_adapter = file.name.startswith("adapter_model") and settings.is_file()
    for key in filter(lambda key: _is_factor(key, _LORA_A), list(merged)):
        other = tuple(dict(zip(_LORA_A, _LORA_B, strict=True)).get(part, part) for part in key)
        if other in merged and not is_adapter:  # The user's own function fixes the rank.
            merged[key], merged[other] = _narrowed(merged[key], merged[other], len(own[key]))
    if is_adapter and parts > 1:
        write_atomically(target.with_name(_ADAPTER), _widened(settings, parts))
    merged = {key: merged.pop(key).to(own[key].dtype).contiguous() for key in list(merged)}
    for key, (owner, name) in slots.items():
        owner[name] = merged.get(alias[key], own[key])
    try:
        write_atomically(target, partial(_save, content, file))
    except (SafetensorError, RuntimeError) as error:  # So these two report a full disk.
        cause = error.__context__  # Torch fails again as it closes the file, which hides the cause.
        reason = cause.strerror if isinstance(cause, OSError) else error
        raise WriteError(f"cannot write {target}: {reason}") from error


def _summed(
    own: Mapping[Key, Tensor], names: Mapping[Path, Mapping[Key, Key]], shares: Mapping[Path, float]
) -> tuple[dict[Key, Tensor], int]:
    """The means in at least float32, and how many checkpoints' LoRA factors were joined.

    The mean of products is not the product of means, but Σ wᵢ·BᵢAᵢ = [w₁B₁ w₂B₂ …]·[A₁; A₂; …].
    A base has no factors, and so adds nothing to that sum. Of other tensors that it lacks, the
    mean is that of the checkpoints. Batch norm's statistics leave out the negative shares, which
    could take a variance below 0.
    """
    sums: dict[Key, Tensor] = {}
    totals, factors = defaultdict[Key, float](float), defaultdict[Key, list[Tensor]](list)
    for source, share in shares.items():
        theirs = _tensors_of(source)
        for key in own.keys() & names[source].keys():
            if not own[key].is_floating_point() or (share < 0 and key[-1] in _STATISTICS):
                continue
            value = theirs[names[source][key]]
            kind = torch.float64 if own[key].dtype == torch.float64 else torch.float32
            if _is_factor(key, (*_LORA_A, *_LORA_B)):
                factors[key].append(value.to(kind) * (1 if _is_factor(key, _LORA_A) else share))
                continue
            if key not in sums:
                sums[key] = torch.zeros(value.shape, dtype=kind)
            sums[key].add_(value.to(kind), alpha=share)
            totals[key] += share
    joined = {
        key: torch.cat(x, dim=0 if _is_factor(key, _LORA_A) else 1) for key, x in factors.items()
    }
    for key, total in sums.items():
        if total.div_(totals[key]).sum().isnan():  # A mask holds −∞, and ∞ − ∞ has no value.
            sums[key] = total.where(own[key].isfinite(), own[key])
    return sums | joined, max(map(len, factors.values()), default=0)


def _is_factor(key: Key, kinds: tuple[str, ...]) -> bool:
    return key[-1] != "bias" and any(part in kinds for part in key)


def _widened(settings: Path, times: int) -> str:
    """An adapter's settings with `times` the rank, and the same scale α/r, or α/√r for rsLoRA."""
    config = json.loads(settings.read_bytes())
    alpha = times**0.5 if config.get("use_rslora") else times
    config |= {"r": config["r"] * times, "lora_alpha": config["lora_alpha"] * alpha}
    for name, factor in (("rank_pattern", times), ("alpha_pattern", alpha)):
        config[name] = {layer: value * factor for layer, value in (config.get(name) or {}).items()}
    return json.dumps(config, indent=2)


def _narrowed(a: Tensor, b: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The factors of this rank whose product is nearest to B·A."""
    q, r = torch.linalg.qr(b.flatten(1))
    u, sizes, v = torch.linalg.svd(r @ a.flatten(1), full_matrices=False)
    new_a, new_b = a.new_zeros(rank, *a.shape[1:]), b.new_zeros(len(b), rank, *b.shape[2:])
    roots = sizes[:rank].sqrt()
    new_a.flatten(1)[: len(roots)] = roots[:, None] * v[:rank]
    new_b.flatten(1)[:, : len(roots)] = q @ u[:, :rank] * roots
    return new_a, new_b


def _save(content: Any, original: Path, path: Path) -> None:
    if original.suffix.lower() != ".safetensors":
        with path.open("wb") as stream:
            return torch.save(content, stream)
    with safe_open(original, framework="pt") as file:
        # A run folder's checksum would no longer hold, nor is this file ours to replace.
        kept = {key: text for key, text in (file.metadata() or {}).items() if key != "phasescope"}
    return save_file(content, path, kept or None)


def _names_in(
    source: Path, like: Path, shapes: Mapping[Path, Shapes], *, is_base: bool
) -> dict[Key, Key]:
    """For each tensor of `like`, its name in `source`."""
    ours, theirs = shapes[like], shapes[source]
    if not ours:
        raise InputError(f"{like} holds no state dict to average; save model.state_dict()")
    if is_base:
        names = _aligned(ours, theirs)
        if not (names or any(_is_factor(key, _LORA_A) for key in ours)):
            raise InputError(f"{source} shares no weights with {like}; leave --base out")
        return names
    for key in sorted(ours.keys() | theirs.keys()):
        if ours.get(key) != theirs.get(key):
            a, b = (tuple(one[key]) if key in one else "missing" for one in (ours, theirs))
            raise InputError(
                f"{like} and {source} cannot be averaged: {'.'.join(key)} is {a} in one and {b} "
                "in the other; give the checkpoints of one model"
            )
    return {key: key for key in ours}


def _check_scales(source: Path, like: Path, adapters: Mapping[Path, Any]) -> None:
    """Joined adapters have one scale, so those of another would not get their share."""
    ours, theirs = adapters[like], adapters[source]
    for name in _SCALE if ours and theirs else ():
        if (ours.get(name) or None) != (theirs.get(name) or None):
            raise InputError(
                f"{like} and {source} cannot be averaged: {name} is {ours.get(name)} in one and "
                f"{theirs.get(name)} in the other; merge each adapter into its base first"
            )


def _aligned(ours: Shapes, theirs: Shapes) -> dict[Key, Key]:
    """Match names by the exchanges of prefix, such as `bert.` for nothing, that fit the most."""
    alike = defaultdict[Any, tuple[list[Key], list[Key]]](lambda: ([], []))
    for side, shapes in enumerate((ours, theirs)):
        for key, shape in shapes.items():
            alike[key[-2:], shape][side].append(key)
    exchanges = {}
    for one, other in (pair for sides in alike.values() for pair in product(*sides)):
        shared = sum(takewhile(bool, map(eq, one[::-1], other[::-1])))
        exchanges[one, other] = one[:-shared], other[:-shared]
    counts = Counter(exchanges.values())
    most = max(counts.values(), default=0)
    names = {one: other for (one, other), how in exchanges.items() if counts[how] == most}
    return names | {key: key for key in ours if theirs.get(key) == ours[key]}


def _own_files(checkpoint: Path) -> dict[str, Path]:
    return {name: file for name, file in files_of(checkpoint).items() if not _OUTDATED.search(name)}


def _shapes_of(checkpoint: Path) -> Shapes:
    return {key: tensor.shape for key, tensor in _tensors_of(checkpoint).items()}


def _tensors_of(checkpoint: Path) -> dict[Key, Tensor]:
    """The files are mapped, so a tensor takes memory only once it is read."""
    try:
        files = {n: file for n, file in _own_files(checkpoint).items() if _holds_weights(n)}
        contents = {name: _without_trainer(read_file(file)) for name, file in files.items()}
    except (InputError, SafetensorError) as error:
        raise InputError(f"{checkpoint} cannot be averaged: {error}") from error
    return {
        key: owner[name]
        for within, content in contents.items()
        for key, owner, name in _slots(content, Path(within).parent.parts)
    }


def _holds_weights(name: str) -> bool:
    return not name or name.endswith(WEIGHT_SUFFIXES)


def _without_trainer(content: Any) -> Any:
    """An optimizer's state does not belong to the merged weights, and is twice their size."""
    if isinstance(content, MutableMapping):
        for key in [key for key in content if _TRAINERS_STATE.search(str(key))]:
            if not torch.is_tensor(content[key]):
                del content[key]
    return content


def _slots(content: Any, place: Key) -> Iterator[tuple[Key, MutableMapping[Any, Any], Any]]:
    """Where each tensor of a state dict lies. A tensor among settings, such as a loss, is none."""
    if not isinstance(content, MutableMapping):
        return
    is_state = 2 * sum(map(torch.is_tensor, content.values())) > len(content)
    for name, value in content.items():
        *key, last = (*place, *(part for part in str(name).split(".") if part != "_orig_mod"))
        last = _OLD_NAMES.get(last, last) if key[-1:] == ["LayerNorm"] else last
        if is_state and torch.is_tensor(value):
            yield (*key, last), content, name
        yield from _slots(value, (*key, last))
