"""The update for any method, device and precision, over any number of chunks and processes.

The graph is cut at the embeddings. Every process computes the loss of the whole batch from detached
embeddings, and sends the gradient of its own rows back through its own network. So gathering needs
no autograd function, and gradient caching is the same step with the network run twice.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from phasescope.core.accelerators import traits, upload
from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError, import_extra
from phasescope.recording.tensor_file import Arrays
from phasescope.training.config import Config
from phasescope.training.config.sections import OptimizerSettings
from phasescope.training.devices import autocast_type
from phasescope.training.interfaces import Batch, Method, Shard, generator
from phasescope.training.steppers.batch_norm import share_statistics

_SCALER = "scaler"


class AutogradStepper:
    def __init__(self, config: Config, method: Method, shard: Shard) -> None:
        device = shard.device
        self._config, self._method, self._device, self._shard = config, method, device, shard
        if not traits(device).float64 and any(
            p.dtype == torch.float64 for p in method.parameters()
        ):
            raise InputError(
                f"this model is in float64, which {device.type} lacks; use --device cpu"
            )
        self._network: nn.Module = method.to(device, memory_format=traits(device).layout)  # type: ignore[call-overload]
        if shard.world > 1:
            if config.chunk_size is None:  # A chunk has its own statistics, wherever it is.
                share_statistics(method, device)
            self._network = DistributedDataParallel(method)
        if config.compile:
            self._network.compile(dynamic=False)
        self._optimizer = _build_optimizer(config.optimizer, method)
        self._dtype = autocast_type(config.precision, device)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._dtype == torch.float16)

    def __call__(self, batch: Batch, step: int, rate: float) -> Tensor:
        loss = self.compute_gradients(batch, step)
        if self._scaler.is_enabled():
            # The scaler waits for the device to learn of any overflow. The loss shares that wait.
            loss = loss.to("cpu", non_blocking=traits(self._device).queues_copies)
        if (limit := self._config.optimizer.clip_norm) is not None:
            self._scaler.unscale_(self._optimizer)
            nn.utils.clip_grad_norm_(self._method.parameters(), limit)
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._scaler.step(self._optimizer)
        self._scaler.update()
        with torch.no_grad():
            self._method.after_step(rate / self._config.optimizer.lr)
        return loss

    def compute_gradients(self, batch: Batch, step: int) -> Tensor:
        """Set every parameter's `grad` for the whole batch, and return its loss."""
        self._method.zero_grad()
        inputs = torch.cat(batch.to(self._device).views)
        # Of nearly equal sizes, since batch norm can do nothing with a last chunk of one row.
        chunks = inputs.tensor_split(
            math.ceil(len(inputs) / (self._config.chunk_size or len(inputs)))
        )
        cached = len(chunks) > 1
        embeddings = (
            self._embed_without_graph(chunks, step) if cached else self._embed(chunks, step)
        )

        loss, gradient = self._loss_and_gradient(embeddings.detach(), batch, step)
        if not cached:
            embeddings.backward(gradient)
            return loss
        for index, part in enumerate(gradient.tensor_split(len(chunks))):
            with self._reduce_gradients(index == len(chunks) - 1):
                self._embed(chunks, step, index).backward(part)
        return loss

    def state(self) -> Arrays:
        scaler = {f"{_SCALER}/{k}": np.array(v) for k, v in self._scaler.state_dict().items()}
        return _optimizer_state(self._optimizer, self._method) | scaler

    def restore(self, state: Arrays) -> None:
        scaler = {key: value for key, value in state.items() if key.startswith(f"{_SCALER}/")}
        rest = {key: value for key, value in state.items() if key not in scaler}
        _restore_optimizer(self._optimizer, self._method, rest)
        if scaler:
            self._scaler.load_state_dict({k.split("/")[1]: v.item() for k, v in scaler.items()})

    def _embed(self, chunks: tuple[Tensor, ...], step: int, index: int = 0) -> Tensor:
        self._seed(step, f"chunk {index} of rank {self._shard.rank}")
        if self._dtype is None:
            return self._network(chunks[index])
        with torch.autocast(self._device.type, self._dtype):
            return self._network(chunks[index]).float()

    @torch.no_grad()
    def _embed_without_graph(self, chunks: tuple[Tensor, ...], step: int) -> Tensor:
        """The first pass of gradient caching. Only the second moves batch norm's statistics."""
        statistics = [buffer.clone() for buffer in self._method.buffers()]
        parts = [self._embed(chunks, step, index) for index in range(len(chunks))]
        for buffer, before in zip(self._method.buffers(), statistics, strict=True):
            buffer.copy_(before)
        return torch.cat(parts)

    def _loss_and_gradient(self, own: Tensor, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        views = [self._gather(view) for view in own.chunk(len(batch.views))]
        if self._method.loss_on_host:
            views = list(torch.stack(views).cpu())
        views = [view.detach().requires_grad_() for view in views]
        labels, groups = (x if x is None else self._gather(x) for x in (batch.labels, batch.groups))
        self._seed(step, "loss")
        loss = self._method.loss(views, Batch((), labels, groups))
        gradients = torch.autograd.grad(loss, views, materialize_grads=True)
        rows = self._shard.rows(len(views[0]))
        gradient = upload(torch.cat([part[rows] for part in gradients]), self._device)
        # DDP takes the mean over processes where the chain rule takes the sum.
        return loss.detach(), self._scaler.scale(gradient) * self._shard.world

    def _gather(self, rows: Tensor) -> Tensor:
        if self._shard.world == 1:
            return rows
        rows = upload(rows, self._device)
        parts = [torch.empty_like(rows) for _ in range(self._shard.world)]
        dist.all_gather(parts, rows.contiguous())
        return torch.cat(parts)

    def _reduce_gradients(self, now: bool) -> AbstractContextManager[Any]:
        if isinstance(self._network, DistributedDataParallel) and not now:
            return self._network.no_sync()
        return nullcontext()

    def _seed(self, step: int, purpose: str) -> None:
        """Make torch's draws depend on nothing else, so a resume or second pass repeats them."""
        seed = int(generator(self._config.seed, purpose, step).integers(2**63))
        torch.default_generator.manual_seed(seed)
        if self._device.type != "cpu":
            torch.get_device_module(self._device).manual_seed(seed)


def _trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in module.named_parameters() if p.requires_grad}


def _build_optimizer(settings: OptimizerSettings, module: nn.Module) -> torch.optim.Optimizer:
    parameters = list(_trainable(module).values())
    lr, momentum, decay = settings.lr, settings.momentum, settings.weight_decay
    match settings.kind:
        case "sgd":
            return torch.optim.SGD(parameters, lr, momentum, weight_decay=decay)
        case "adam" | "amsgrad":
            amsgrad = settings.kind == "amsgrad"
            betas = (momentum, 0.999)
            return torch.optim.AdamW(parameters, lr, betas, weight_decay=decay, amsgrad=amsgrad)
        case "lars":
            # It neither decays nor scales vectors, which are the biases and norm parameters.
            lars = import_extra("pytorch_optimizer", extra="vision").LARS
            return lars(parameters, lr=lr, momentum=momentum, weight_decay=decay)


def _optimizer_state(optimizer: torch.optim.Optimizer, module: nn.Module) -> Arrays:
    return {
        f"{entry}/{name}": to_numpy(value)
        for name, parameter in _trainable(module).items()
        for entry, value in optimizer.state.get(parameter, {}).items()
        if value is not None
    }


def _restore_optimizer(optimizer: torch.optim.Optimizer, module: nn.Module, state: Arrays) -> None:
    index_of = {name: index for index, name in enumerate(_trainable(module))}
    entries: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in state.items():
        entry, name = key.split("/")
        entries.setdefault(index_of[name], {})[entry] = torch.tensor(array)
    optimizer.load_state_dict({**optimizer.state_dict(), "state": entries})
