"""The runs of the benchmark. They were fixed before any advice on them was looked at."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Fault(NamedTuple):
    """Something that goes wrong from `step` on.

    shuffled: The labels of each batch are shuffled.
    blown-up: The learning rate is `size` times as large.
    collapse: The loss loses its negatives, so it only pulls examples together.
    merged: Class 8 is labelled as class 1.
    narrowed: The batches hold only the first `size` classes.
    """

    kind: Literal["shuffled", "blown-up", "collapse", "merged", "narrowed"]
    step: int
    size: int = 0

    @property
    def shows_in(self):
        """The first two raise the training loss. The others lower it, or leave it alone."""
        return "loss" if self.kind in ("shuffled", "blown-up") else "quality"


@dataclass(frozen=True)
class Recipe:
    """How one run is trained.

    Attributes:
        kind: What the run is meant to be. The truth is measured, and may say otherwise.
        task: The data and the model; see tasks.py.
        rows: Train on this many examples only.
        wrong: The share of training labels that are replaced by random ones.
        classes: Train on the first so many classes only. The probe holds them all.
        pretraining: Steps on all the data, before the recording starts.
        classifier: Train with cross-entropy through a linear head, in place of SupCon.
        checkpoints: Save the model at each snapshot.
        two_probes: The probe's rows of the `classes` are one probe, and the others a second.
    """

    kind: Literal["healthy", "overfitting", "forgetting", "broken", "short"]
    task: str
    steps: int
    lr: float
    schedule: Literal["cosine", "linear", "constant", "drops", "restarts"] = "cosine"
    optimizer: Literal["adam", "sgd"] = "adam"
    batch: int = 128
    snapshots: int = 40
    rows: int | None = None
    wrong: float = 0
    classes: int | None = None
    pretraining: int = 0
    classifier: bool = False
    fault: Fault | None = None
    checkpoints: bool = False
    two_probes: bool = False

    def planted(self, *, with_training_rows):
        """The causes that count as right. A run with none must not be given one.

        Without training rows, a run on few rows can only be seen to overfit.
        """
        if self.fault:
            return _CAUSES_OF_FAULTS[self.fault.kind]
        causes = {"wrong labels"} if self.wrong else _CAUSES_OF_KINDS[self.kind]
        return causes | {"overfitting"} if self.rows and not with_training_rows else causes


HEALTHY, OVERFITTING, FORGETTING, BROKEN = "healthy", "overfitting", "forgetting", "broken"
SHORT = "short"

_CAUSES_OF_FAULTS = {
    "shuffled": {"wrong labels"},
    "blown-up": {"learning rate"},
    "collapse": {"shortcut"},
    "merged": {"wrong labels"},
    "narrowed": {"forgetting"},
}
_CAUSES_OF_KINDS = {
    HEALTHY: set(),
    OVERFITTING: {"memorising"},
    FORGETTING: {"forgetting"},
    BROKEN: {"learning rate"},
    SHORT: {"too short"},
}

# A run's seed is its place in this table, plus the --seed of train_runs.py.
RECIPES = {
    "fashion-cosine": Recipe(HEALTHY, "fashion", 1200, 1e-3),
    "fashion-constant": Recipe(HEALTHY, "fashion", 1200, 1e-3, "constant"),
    "fashion-hot": Recipe(HEALTHY, "fashion", 1200, 5e-3, "constant", batch=64, snapshots=60),
    "fashion-slow": Recipe(HEALTHY, "fashion", 800, 1e-4, "constant"),
    "fashion-sgd-drops": Recipe(HEALTHY, "fashion", 1200, 0.1, "drops", "sgd"),
    "fashion-small-batch": Recipe(HEALTHY, "fashion", 1600, 1e-3, "linear", batch=32),
    "fashion-classifier": Recipe(HEALTHY, "fashion", 1200, 1e-3, classifier=True),
    "fashion-plateau": Recipe(HEALTHY, "fashion", 600, 2e-4, "constant", pretraining=1200),
    "fashion-few-noisy": Recipe(OVERFITTING, "fashion", 1200, 2e-3, rows=2000, wrong=0.2),
    "fashion-few": Recipe(OVERFITTING, "fashion", 1000, 1e-3, "constant", rows=300),
    "fashion-forgets": Recipe(FORGETTING, "fashion", 600, 1e-3, classes=3, pretraining=600),
    "fashion-narrowed": Recipe(
        FORGETTING, "fashion", 1000, 1e-3, "constant", fault=Fault("narrowed", 560, 5)
    ),
    "fashion-shuffled": Recipe(BROKEN, "fashion", 1000, 1e-3, fault=Fault("shuffled", 430)),
    "fashion-blown-up": Recipe(
        BROKEN, "fashion", 1000, 1e-3, "constant", fault=Fault("blown-up", 710, 300)
    ),
    "fashion-collapse": Recipe(
        BROKEN, "fashion", 1000, 1e-3, "constant", fault=Fault("collapse", 615)
    ),
    "fashion-merged": Recipe(BROKEN, "fashion", 1000, 1e-3, "constant", fault=Fault("merged", 505)),
    "words-cosine": Recipe(HEALTHY, "words", 600, 5e-3, batch=256),
    "words-constant": Recipe(HEALTHY, "words", 600, 2e-3, "constant", batch=256),
    "words-linear": Recipe(HEALTHY, "words", 900, 5e-3, "linear", snapshots=60),
    "words-drops": Recipe(HEALTHY, "words", 600, 5e-3, "drops", batch=256, snapshots=30),
    "words-classifier": Recipe(HEALTHY, "words", 800, 5e-3, classifier=True),
    "words-few-noisy": Recipe(OVERFITTING, "words", 800, 1e-2, batch=256, rows=2500, wrong=0.3),
    "words-forgets": Recipe(FORGETTING, "words", 400, 5e-3, classes=8, pretraining=500),
    "words-shuffled": Recipe(
        BROKEN, "words", 600, 5e-3, "constant", batch=256, fault=Fault("shuffled", 410)
    ),
    "words-collapse": Recipe(
        BROKEN, "words", 600, 5e-3, "constant", batch=256, fault=Fault("collapse", 320)
    ),
    "cifar-cosine": Recipe(HEALTHY, "cifar", 900, 2e-3, batch=96, snapshots=30),
    "cifar-sgd-drops": Recipe(HEALTHY, "cifar", 900, 0.1, "drops", "sgd", 96, 30),
    "cifar-classifier": Recipe(
        HEALTHY, "cifar", 900, 2e-3, "constant", batch=96, snapshots=30, classifier=True
    ),
    "cifar-few": Recipe(OVERFITTING, "cifar", 900, 2e-3, batch=96, snapshots=30, rows=1500),
    "cifar-shuffled": Recipe(
        BROKEN, "cifar", 900, 2e-3, "constant", batch=96, snapshots=30, fault=Fault("shuffled", 640)
    ),
    "cifar-blown-up": Recipe(
        BROKEN, "cifar", 900, 2e-3, batch=96, snapshots=30, fault=Fault("blown-up", 500, 1000)
    ),
    "halves-cosine": Recipe(HEALTHY, "halves", 800, 1e-3),
    "halves-constant": Recipe(HEALTHY, "halves", 800, 2e-3, "constant"),
    "halves-plateau": Recipe(HEALTHY, "halves", 400, 1e-4, "linear", pretraining=800),
    "halves-few": Recipe(OVERFITTING, "halves", 800, 2e-3, "constant", rows=400),
    "minilm-overfits": Recipe(
        OVERFITTING, "minilm", 300, 1e-3, "linear", "adam", 32, 30, 600, 0.25, checkpoints=True
    ),
    "minilm-linear": Recipe(HEALTHY, "minilm", 150, 2e-4, "linear", batch=32, snapshots=30),
    "minilm-forgets": Recipe(FORGETTING, "minilm", 90, 5e-4, batch=32, snapshots=30, classes=3),
}

# judge.py takes these only by name. They add runs that are too short, and causes that look like
# others: a trained model that gets worse from the first step on need not be forgetting, and each
# warm restart of the rate sets a healthy run back for a while.
FURTHER = {
    "fashion-short": Recipe(SHORT, "fashion", 40, 2e-4, "constant", snapshots=20),
    "words-short": Recipe(SHORT, "words", 100, 2e-3, "constant", batch=256, snapshots=20),
    "halves-short": Recipe(SHORT, "halves", 40, 1e-3, "constant", snapshots=10),
    "halves-short-linear": Recipe(SHORT, "halves", 60, 1e-3, "linear", snapshots=20),
    "fashion-warms-too-far": Recipe(
        BROKEN, "fashion", 600, 5, "linear", "sgd", snapshots=30, classifier=True
    ),
    "fashion-tuned-hot": Recipe(
        BROKEN, "fashion", 300, 1e-3, snapshots=20, pretraining=600, fault=Fault("blown-up", 1, 200)
    ),
    "fashion-tuned-few": Recipe(
        OVERFITTING, "fashion", 400, 2e-3, "constant", snapshots=20, rows=300, pretraining=600
    ),
    "halves-tuned-few": Recipe(
        OVERFITTING, "halves", 300, 2e-3, snapshots=20, rows=400, pretraining=600
    ),
    "fashion-tuned-noisy": Recipe(
        OVERFITTING, "fashion", 400, 2e-3, snapshots=20, rows=2000, wrong=0.3, pretraining=600
    ),
    "fashion-noisy": Recipe(OVERFITTING, "fashion", 600, 1e-3, snapshots=20, wrong=0.3),
    "words-two-probes": Recipe(
        FORGETTING, "words", 200, 5e-3, snapshots=20, classes=25, pretraining=200, two_probes=True
    ),
    "fashion-restarts": Recipe(HEALTHY, "fashion", 1200, 1e-2, "restarts", snapshots=200),
    "fashion-sgd-restarts": Recipe(HEALTHY, "fashion", 1200, 0.1, "restarts", "sgd", 64, 200),
    "halves-restarts": Recipe(HEALTHY, "halves", 1200, 1e-2, "restarts", snapshots=200),
    "cifar-restarts": Recipe(HEALTHY, "cifar", 1200, 0.2, "restarts", "sgd", 96, 100),
    "fashion-noisy-restarts": Recipe(
        OVERFITTING, "fashion", 1200, 2e-3, "restarts", rows=2000, wrong=0.2
    ),
}
