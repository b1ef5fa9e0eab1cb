"""A Barlow Twins run from tiny weights, whose eigenvalues rise one at a time."""

import numpy as np
import torch

INPUTS, OUTPUTS, BATCH = 32, 4, 256
STEPS, EVERY = 3000, 15


def stepwise_run(seed):
    """Steps, snapshots, losses, and the step at which each eigenvalue passes a half.

    The loss is ‖C − I‖² for the cross-correlation C of two views' outputs. They are not
    standardised, as that would undo the small start.
    """
    torch.manual_seed(seed)
    spread = 0.8 ** torch.arange(INPUTS)
    weights = (1e-7 * torch.randn(INPUTS, OUTPUTS)).requires_grad_()
    sgd, probe = torch.optim.SGD([weights], lr=0.008), spread * torch.randn(500, INPUTS)
    readings = []
    for step in range(STEPS):
        views = spread * torch.randn(BATCH, INPUTS) + 0.3 * torch.randn(2, BATCH, INPUTS)
        first, second = views @ weights
        cross = (first.T @ second + second.T @ first) / (2 * BATCH)
        loss = (cross - torch.eye(OUTPUTS)).square().sum()
        if step % EVERY == 0:
            z = (probe @ weights).detach().numpy()
            readings.append((step, z, loss.item(), np.linalg.eigvalsh(z.T @ z / len(z))[::-1]))
        sgd.zero_grad()
        loss.backward()
        sgd.step()
    steps, snapshots, losses, eigenvalues = map(np.array, zip(*readings, strict=True))
    return steps, snapshots, losses, steps[np.argmax(eigenvalues > 0.5, axis=0)]
