"""f_U: minimise the mean loss over all tuples.

The U-statistic of a random batch of rows is unbiased for that of all rows, apart from classes too
small for a tuple in the batch. With a batch as large as the data, it is the objective itself.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.losses.tuples import UStatistic
from phasescope.training.config import Config
from phasescope.training.config.risk import UStatisticMethod
from phasescope.training.methods.minimiser import RiskMinimiser
from phasescope.training.parts import Batch, Method, Need


class AllTuples(RiskMinimiser):
    needs = Need.CLASSES
    loss_on_host = True

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        assert batch.labels is not None
        criterion = UStatistic(self.k, self.tuple_loss)
        return criterion(torch.cat(list(views)), batch.labels.repeat(len(views)))


def build(config: Config, encoder: nn.Module) -> Method:
    method = config.method
    assert isinstance(method, UStatisticMethod)
    if config.batch_size < method.k + 2:
        raise InputError(
            f"a batch of {config.batch_size} rows cannot hold a tuple with {method.k} negatives; "
            "raise batch_size or lower method.k"
        )
    return AllTuples(encoder, method)
