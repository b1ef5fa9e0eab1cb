"""The two minimisers of the contrastive risk, which keep the encoder inside its limits."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.core.errors import InputError
from phasescope.losses.tuple_losses import all_tuples_loss, listed_losses
from phasescope.training.config import Config
from phasescope.training.config.sections import LabelledData, TupleMethod
from phasescope.training.interfaces import Batch, BatchNeed, Method
from phasescope.training.model_class import training_loss
from phasescope.training.models.bounded import BoundedNetwork


class RiskMinimiser(Method):
    def __init__(self, encoder: nn.Module, settings: TupleMethod) -> None:
        super().__init__(encoder)
        self.k, self.tuple_loss = settings.k, training_loss(settings)
        self.after_step(1.0)  # Initial weights from a file may be outside the limits.

    def after_step(self, pace: float) -> None:
        if isinstance(self.encoder, BoundedNetwork):
            self.encoder.enforce_limits()


class AllTuples(RiskMinimiser):
    """f_U: minimise the mean loss over all tuples.

    The U-statistic of a random batch of rows is unbiased for that of all rows, apart from classes
    too small for a tuple in the batch. With a batch as large as the data, it is the objective.
    """

    needs = BatchNeed.CLASSES
    loss_on_host = True

    def __init__(self, encoder: nn.Module, settings: TupleMethod, config: Config) -> None:
        if config.batch_size < settings.k + 2:
            raise InputError(
                f"a batch of {config.batch_size} rows cannot hold a tuple with {settings.k} "
                "negatives; raise batch_size or lower method.k"
            )
        super().__init__(encoder, settings)

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        assert batch.labels is not None
        z, labels = torch.cat(list(views)), batch.labels.repeat(len(views))
        return all_tuples_loss(z, labels, self.k, self.tuple_loss)


class ListedTuples(RiskMinimiser):
    """f_sub: minimise the mean loss over a fixed list of tuples."""

    def __init__(self, encoder: nn.Module, settings: TupleMethod, config: Config) -> None:
        if not isinstance(config.data, LabelledData):
            raise InputError(
                f"the sub-sampled method cannot draw tuples from {config.data.kind} data; "
                "set data.kind to labelled"
            )
        super().__init__(encoder, settings)

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        """The views are anchors, positives and k negatives. Any labels weight the tuples."""
        losses = listed_losses(torch.stack(list(views), dim=1), self.tuple_loss)
        return (
            losses if batch.labels is None else losses * upload(batch.labels, losses.device)
        ).mean()
