"""A stand-in accelerator, on torch's spare device type. Importing this changes torch for good.

Its tensors hold real values and compute on the CPU, under CUDA's rules:

- An operation may not mix devices, but for a scalar or an index from the host.
- The host waits when it reads a value or a shape that depends on values, and on any copy that is
  not queued. A copy to the device is queued only from pinned memory.
- A queued copy to the host holds NaN until the next wait.
- Autocast lowers the precision of linear layers, and of nothing else.
"""

import traceback
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _python_dispatch as dispatch
from torch.utils import _pytree as pytree
from torch.utils import backend_registration

from phasescope.core import accelerators
from phasescope.training import devices

aten = torch.ops.aten
_INDEXING = {aten.index.Tensor, aten.index_put_.default, aten._index_put_impl_.default}
_READING = {
    aten._local_scalar_dense,
    aten._linalg_check_errors,
    aten._linalg_eigh,
    aten._linalg_svd,
    aten._unique2,
    aten.bincount,
    aten.equal,
    aten.masked_select,
    aten.nonzero,
}

waits = []  # Where phasescope waited, as "file:line".
_pinned, _arriving = {}, []


class _Backend(backend_registration._DummyBackendModule):
    """Random numbers come from the CPU's generator, so the device has no state of its own."""

    def manual_seed(self, seed):
        pass

    def get_rng_state(self, device=None):
        return torch.empty(0)

    def set_rng_state(self, state, device=None):
        pass

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


backend_registration._setup_privateuseone_for_python_backend("standin", _Backend())
DEVICE = torch.device("standin:0")
_AUTOCAST = torch.library.Library("_", "IMPL")
_AUTOCAST.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")


class Remote(torch.Tensor):
    """A tensor on the stand-in. `local` is the CPU tensor behind it."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64 and not accelerators.traits(DEVICE).float64:
            raise TypeError("this device has no float64")
        remote = cls._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        remote.local = values
        return remote

    def __repr__(self):
        return f"Remote({self.local})"

    def __tensor_flatten__(self):
        return ["local"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Remote(parts["local"])

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _compute(op, args, kwargs or {})


@contextmanager
def standing_in(kind):
    """Make every run train on the stand-in, which phasescope treats as a device of this kind."""
    with (
        patch.dict(accelerators.TRAITS, {DEVICE.type: accelerators.TRAITS[kind]}),
        patch.object(devices, "pick_device", lambda name: DEVICE),
        # A device's own backward thread would free our Python objects at a time of its choosing,
        # and that aborts the process if Python has begun to exit.
        torch.autograd.set_multithreading_enabled(False),
        _Factories(),
        _Shortcuts(),
    ):
        yield


def _compute(op, args, kwargs):
    tensors = [leaf for leaf in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
    from_device = any(isinstance(tensor, Remote) for tensor in tensors)
    target = kwargs.get("device")
    to_device = from_device if target is None else torch.device(target).type == DEVICE.type
    if not from_device and not to_device:
        return op(*args, **kwargs)
    if op is aten._to_copy.default and from_device != to_device:
        return _transfer(args[0], kwargs)
    _apply_rules(op, args, tensors)

    local_args, local_kwargs = pytree.tree_map_only(Remote, lambda r: r.local, (args, kwargs))
    result = op(*local_args, **(local_kwargs | ({} if target is None else {"device": "cpu"})))
    if op is aten.copy_.default:
        return args[0]
    if not to_device or result is None:
        return result
    result = pytree.tree_map_only(torch.Tensor, Remote, result)
    return dispatch.return_and_correct_aliasing(op, args, kwargs, result) if from_device else result


def _apply_rules(op, args, tensors):
    if op is aten.copy_.default:
        if isinstance(args[0], Remote) != isinstance(args[1], Remote):
            _wait()
        return
    mixed = any(not isinstance(tensor, Remote) and tensor.ndim for tensor in tensors)
    if mixed and not (op in _INDEXING and isinstance(args[0], Remote)):
        raise RuntimeError(f"{op} got tensors on two devices")
    masked = op in _INDEXING and any(i is not None and i.dtype == torch.bool for i in args[1])
    if mixed or masked or op.overloadpacket in _READING:
        _wait()


def _transfer(source, options):
    leaving = isinstance(source, Remote)
    copy = aten._to_copy(source.local if leaving else source, **options | {"device": "cpu"})
    if not options.get("non_blocking") or not (leaving or id(source) in _pinned):
        _wait()
    elif leaving:
        _arriving.append((copy, copy.clone()))
        copy.fill_(torch.nan)
    _pinned.pop(id(source), None)
    return copy if leaving else Remote(copy)


def _wait():
    frames = [f for f in traceback.extract_stack() if "phasescope" in Path(f.filename).parts[-4:]]
    waits.append(f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "elsewhere")
    while _arriving:
        place, values = _arriving.pop()
        place.copy_(values)


class _Factories(dispatch.TorchDispatchMode):
    """Sees the operations that make a tensor on the device out of none."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return _compute(op, args, kwargs or {})


class _Shortcuts(TorchFunctionMode):
    """Sees the calls that torch answers without its dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.pin_memory:
            copy = args[0].clone()
            return _pinned.setdefault(id(copy), copy)
        if function is torch.nn.functional.linear and torch.is_autocast_enabled(DEVICE.type):
            args = [arg.to(torch.get_autocast_dtype(DEVICE.type)) for arg in args]
        if function is torch.Tensor.new_tensor:
            return torch.tensor(args[1], dtype=args[0].dtype).to(args[0].device)
        if function is torch.tensor and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.__setitem__ and isinstance(args[2], int | float):
            args = (*args[:2], torch.full((), args[2], dtype=args[0].dtype, device=args[0].device))
        return function(*args, **kwargs)
