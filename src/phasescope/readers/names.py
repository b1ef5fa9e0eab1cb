"""What users call their columns and arrays. Each list is in order of preference."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_TRAINING_STEP = (
    "global_step", "trainer/global_step", "train/global_step", "step", "steps", "train_step",
    "training_step",
)  # fmt: skip
_OTHER_COUNT = (
    "iteration", "iterations", "iter", "update", "updates", "checkpoint", "num_steps",
    "total_steps", "timesteps", "total_timesteps",
)  # fmt: skip
_COARSE_COUNT = ("epoch", "epochs", "snapshot")
STEP = (*_TRAINING_STEP, *_OTHER_COUNT, *_COARSE_COUNT)
EPOCH = ("epoch", "epochs", "train/epoch")
BATCH = ("batch", "batches", "batch_idx", "batch_index", "batch_id", "batch_num")
# What a log may call its clock, the finest first. Elsewhere `it` or `batch` means other things.
CLOCK = (
    *_TRAINING_STEP, "current_steps", "current_step", "total_timesteps", "timesteps_total",
    "num_timesteps", "num_updates", *_OTHER_COUNT, "it", "itr", "iters", *BATCH, "n_updates",
    *_COARSE_COUNT, "train/epoch",
)  # fmt: skip
EPISODE = ("episode", "episodes")
PLAIN_ID = ("id", "ids")
ID = (
    *PLAIN_ID, "sample_id", "example_id", "point_id", "item_id", "image_id", "doc_id", "row_id",
    "probe_id", "sample_ids", "sample_idx", "sample_index", "uid", "uuid", "sample", "example",
    "point", "item", "filename", "file", "path", "idx",
)  # fmt: skip
# What pandas and R call the row names that they add to a table.
INDEX = ("index", "unnamed: 0", "__index_level_0__", "row")
LABEL = (
    "label", "labels", "class", "classes", "target", "targets", "class_name", "label_name",
    "class_id", "label_id", "class_label", "category", "y_true",
)  # fmt: skip
GROUP = ("group", "groups", "group_id")
LATENTS = ("latents", "latent")
# Embeddings by their very name; then by any word; then by a letter too. `x` is often the inputs.
PLAIN_EMBEDDINGS = ("embeddings", "embedding", "emb", "embs", "embeds")
EMBEDDING_WORDS = (
    *PLAIN_EMBEDDINGS, "features", "feature", "feats", "representations", "vectors", "vector",
)  # fmt: skip
EMBEDDINGS = (*EMBEDDING_WORDS, "z", "x")
TEXT = ("text", "texts", "sentence", "sentences", "content", "utterance")
QUERY = ("query", "queries", "question", "anchor")
DOCUMENT = ("document", "documents", "doc", "passage", "positive", "answer")
QUERIES = ("queries", "query_embeddings", "query")
DOCUMENTS = ("documents", "document_embeddings", "doc_embeddings", "docs", "corpus")
RELEVANT = ("relevant", "qrels")
COORDINATE_PREFIXES = (*EMBEDDINGS, "", "e", "d", "f", "h", "v", "dim", "feat", "pc", "component")
RUN = ("run", "run_id", "run_name", "model", "model_index", "seed", "trial", "experiment", "layer")
# In a log, these name runs too. Among examples, a `fold` is a part of the data.
RUN_OF_A_LOG = (
    *RUN, "run_idx", "run_index", "model_name", "trial_id", "trial_name", "experiment_id",
    "experiment_name", "exp_id", "exp_name", "fold",
)  # fmt: skip
SPLIT = ("split", "phase", "mode", "stage", "subset")
METRIC_NAME = ("tag", "metric", "key", "name", "variable")

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]")  # Terminal colours, and padding.
# No-break spaces, and the full-width forms of East Asian keyboards.
_TO_ASCII = {0xA0: " ", 0x3000: " "} | {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_ANGLE = re.compile(r"\b(angle|theta|phi|psi|azimuth|rad|radians)\b|[θφψ]")


def clean(text: str) -> str:
    """Remove the differences between two spellings of a name that come from the keyboard alone."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).translate(_TO_ASCII)).strip()


@lru_cache(maxsize=2**12)
def key_of(name: str) -> str:
    """Reduce a name so that `Global Step`, `globalStep` and `global_step` are equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> str:
    """Reduce a name to its words: `val/top1_acc` gives `val top acc`."""
    return " ".join(re.findall(r"[^\W\d_]+", unicodedata.normalize("NFKC", name).casefold()))


def natural_order(name: str) -> list[tuple[int, str]]:
    """`trial_2` comes before `trial_10`."""
    return [(len(part) * part.isdecimal(), part) for part in re.split(r"(\d+)", name)]


def find(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """Return the name that is the most preferred of `wanted`, however it is spelled."""
    # Of `step` and W&B's own counter `_step`, the user's is meant, so it overwrites the other.
    by_key = {key_of(name): name for name in sorted(names, key=lambda name: name[:1] != "_")}
    return next((by_key[key] for key in map(key_of, wanted) if key in by_key), None)


def is_angle(name: str) -> bool:
    return bool(_ANGLE.search(words_of(name)))


def unit_of(step_name: str) -> str:
    if key_of(step_name).endswith(EPISODE):
        return "episode"
    return "epoch" if "epoch" in step_name.casefold() else "step"
