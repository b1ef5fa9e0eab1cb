"""Evaluation sets of images: with classes, or with captions to find them by."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.errors import InputError
from phasescope.readers.files import read_text
from phasescope.recording.examples import Examples

_THUMBNAIL_SIDE = 32


def examples_of_images(folder: Path) -> Examples:
    """A flat folder, class folders, or images that each have a caption in a .txt of their name."""
    from phasescope.readers import images  # Pillow would slow the start of every command.

    if images.training_split(folder):
        raise InputError(f"{folder} holds a training split; give the folder of held-out images")
    files, labels, notes = images.list_images(folder, ", or an evaluation set of texts")
    beside = [(folder / file).with_suffix(".txt") for file in files]
    if labels or not all(path.is_file() for path in beside):
        return pictured(folder, files, labels).noting(cautions=notes)
    lines = zip((read_text(path).splitlines() for path in beside), files, strict=True)
    pairs = [(line.strip(), file) for own, file in lines for line in own if line.strip()]
    return captioned(folder, pairs, ", with a caption a line in the .txt files")


def training_folder(folder: Path) -> Path:
    """The folder's training split, if it holds one."""
    from phasescope.readers.images import training_split

    return training_split(folder) or folder


def examples_of_coco(document: Mapping[str, Any], path: Path) -> Examples:
    """COCO's captions. `annotations/captions_val2017.json` has its images in `val2017/`."""
    files = {image["id"]: image["file_name"] for image in document["images"]}
    pairs = [(one["caption"].strip(), files[one["image_id"]]) for one in document["annotations"]]
    split = path.stem.rpartition("_")[2]
    homes = [path.parent, path.parent / split, path.absolute().parent.parent / split]
    home = next((home for home in homes if (home / pairs[0][1]).is_file()), path.parent)
    return captioned(home, pairs, ", in COCO's layout")


def pictured(home: Path, files: Sequence[str], labels: Any) -> Examples:
    """Images by their paths from `home`, which are their ids."""
    home = _home_of(files[0], home)
    examples = Examples([home / file for file in files], labels, ids=files)
    found = examples.probe.labels
    classes = f"{len(found.names):,} classes" if found else "no class folders"
    return examples.noting(f"{len(files):,} images in {classes}.")


def captioned(home: Path, pairs: Sequence[tuple[str, str]], how: str) -> Examples:
    """Each caption is a query, and the images that it describes are its documents."""
    if not pairs:
        raise InputError(f"no image in {home} has a caption; give at least one each")
    captions, files = (
        {name: row for row, name in enumerate(dict.fromkeys(side))}
        for side in zip(*pairs, strict=True)
    )
    home = _home_of(pairs[0][1], home)
    examples = Examples(
        queries=list(captions),
        documents=[home / file for file in files],
        relevant=[(captions[caption], files[file]) for caption, file in dict.fromkeys(pairs)],
        ids=[*captions, *files],
    )
    examples.records = np.array(
        [
            (row, captions[text], len(captions) + files[file])
            for row, (text, file) in enumerate(pairs)
        ]
    )
    return examples.noting(
        f"{len(captions):,} captions as queries and {len(files):,} images as documents{how}."
    )


def _home_of(file: str, home: Path) -> Path:
    """A table's paths begin beside it, in a folder of images there, or where its trainer ran."""
    homes = [home, home / "images", home / "Images", Path()]
    return next((one for one in homes if (one / file).is_file()), home)


def thumbnails_of(files: Iterable[Path]) -> Iterator[NDArray[np.uint8] | str]:
    """Each image's pixels at a small size, or what is wrong with it."""
    from phasescope.readers.images import decode_images

    return decode_images(Path(), map(str, files), _THUMBNAIL_SIDE)


def add_thumbnails(examples: Examples) -> None:
    """This also finds a broken image now, and not after an hour."""
    small = list(thumbnails_of(examples.image_files))
    if broken := [fault for fault in small if isinstance(fault, str)]:
        raise InputError(
            f"{len(broken):,} of the probe's images cannot be read, such as {broken[0]}; "
            "remove them"
        )
    if not examples.is_retrieval:
        examples.probe = replace(examples.probe, thumbnails=np.array(small))
