"""What is known of the whole training set, as one safetensors file."""

from pathlib import Path

from phasescope.core.training_set import Duplicate, Leak, TrainingSet
from phasescope.recording.tensor_file import read_tensors, write_tensors


def write_training_set(path: Path, facts: TrainingSet) -> None:
    images = {str(number): image for number, image in enumerate(facts.thumbnails.values())}
    lists = {"names": list(facts.names.items()), "thumbnails": list(facts.thumbnails)}
    write_tensors(path, images, **vars(facts) | lists)


def read_training_set(path: Path) -> TrainingSet:
    images, facts = read_tensors(path)
    return TrainingSet(
        source=facts["source"],
        rows=facts["rows"],
        leaks={probe: Leak(*leak) for probe, leak in facts["leaks"].items()},
        duplicates=tuple(Duplicate(*one) for one in facts["duplicates"]),
        duplicated=facts["duplicated"],
        names=dict(facts["names"]),
        thumbnails={name: images[str(number)] for number, name in enumerate(facts["thumbnails"])},
    )
