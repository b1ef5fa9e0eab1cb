"""`scan`: from checkpoints and a probe file to a verdict."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from phasescope.analysis.quality import Ranking
from phasescope.checkpoints.checkpoints import find_checkpoints
from phasescope.checkpoints.embedder import Embedder
from phasescope.checkpoints.functions import Function
from phasescope.checkpoints.plan import Plan
from phasescope.readers.probes import ProbeSource, read_probes
from phasescope.result import Result, analyze

_LOG = logging.getLogger(__name__)


def scan(
    checkpoints: str | Path | Sequence[str | Path],
    probe: ProbeSource,
    load: Function | str | None = None,
    out: str | Path | None = None,
    *,
    base: str | Path | None = None,
    embed: Function | str | None = None,
    transform: Function | str | None = None,
    prefix: str | None = None,
    prompts: Mapping[str, str] | None = None,
    device: str | None = None,
    batch_size: int = 64,
    skip_broken: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int, str], object] | None = None,
) -> Result | Ranking:
    """Embed a probe with each checkpoint, and say how the run went and which one to keep.

    The checkpoints of one run give a `Result`, as `analyze` does. Unrelated models give a
    `Ranking`. A second call embeds only what is new. See docs/guide/scan.md.

    Args:
        checkpoints: A folder of checkpoints, or a list of checkpoints, model folders or hub names.
        probe: A table with `text` and optionally `label`, or with `query` and `document`; or a
            folder of images. Of a list of them, or a mapping by name, the first is the basis.
        load: For Lightning's and plain torch's files, `load()` builds the model. A function that
            needs an argument gets each checkpoint's path, and loads the weights itself.
        out: The folder for the embeddings. By default, one under results/.
        base: The model that training started from. It is scanned as the first step.
        embed: `embed(model, batch)`, where `model(batch)` does not give the embeddings.
        transform: Makes a tensor of one PIL image.
        prefix: Where in each file the weights lie, such as "ema", if it holds several models.
        prompts: Texts to put before the "queries", the "documents", or other texts ("").
        device: By default a GPU if there is one.
        batch_size: Examples embedded at a time.
        skip_broken: Give a verdict on the other checkpoints if some cannot be loaded.
        overwrite: Embed everything again, in place of what `out` holds.
        progress: Called with the number of checkpoints done, their total, and the next one's name.
    """
    sources = [checkpoints] if isinstance(checkpoints, str | Path) else list(checkpoints)
    series, probes = find_checkpoints(sources, base), read_probes(probe)
    embedder = Embedder.of(load, embed, transform, prefix, prompts, base, device, batch_size)
    plan = Plan.of(series, probes, embedder, out, overwrite=overwrite)
    with plan.output:
        for caution in plan.carry_out(skip_broken=skip_broken, progress=progress):
            _LOG.warning(caution)
        for note in plan.notes:
            _LOG.info(note)
        return analyze(plan.out) if series.unit else next(iter(plan.rankings().values()))
