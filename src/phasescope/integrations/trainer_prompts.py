"""The prompts that a sentence-transformers trainer uses, so that the probe gets them too."""

import logging
from collections.abc import Mapping
from typing import Any

from phasescope.recording.examples import DOCUMENTS, QUERIES, UNNAMED

logger = logging.getLogger(__name__)

_NOT_TEXTS = ("label", "labels", "score", "scores", "dataset_name")


def trainer_prompts(prompts: Any, data: Any) -> str | dict[str, str] | None:
    """Turn prompts by column and by dataset into prompts by role. None leaves the model's own.

    The library's losses take a dataset's first column for queries and its second for documents.
    """
    if not prompts or isinstance(prompts, str):
        return prompts or None
    datasets = data if isinstance(data, Mapping) else {None: data}
    found = [_by_role(prompts.get(name, prompts), datasets[name]) for name in datasets]
    if found and found[0] and all(each == found[0] for each in found):
        return found[0]
    logger.warning(
        "phasescope cannot tell which of the trainer's prompts suit the probe, and uses the "
        "model's own. To choose, pass embed=phasescope.integrations.usual_embed(prompts=...)."
    )
    return None


def _by_role(prompts: Any, dataset: Any) -> dict[str, str]:
    columns = [c for c in getattr(dataset, "column_names", None) or () if c not in _NOT_TEXTS]
    texts = [prompts if isinstance(prompts, str) else prompts.get(c, "") for c in columns[:2]]
    return {UNNAMED: texts[0], QUERIES: texts[0], DOCUMENTS: texts[-1]} if texts else {}
