import gzip
import pickle
import struct
import tarfile

import numpy as np
import pytest

from phasescope.core.errors import InputError
from phasescope.training.data.images import open_images
from phasescope.training.data.images.idx import read_idx

PIXELS = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8)
PLANES = PIXELS.transpose(0, 3, 1, 2).reshape(6, -1)
CODES = np.array([3, 0, 9, 3, 1, 0], dtype=np.uint8)
NAMES = ["cat", "airplane", "truck", "cat", "automobile", "airplane"]


def assert_holds(source, pixels, names):
    images = open_images(source)
    np.testing.assert_array_equal(images.read(np.arange(len(images))), pixels)
    assert [images.labels.names[code] for code in images.labels.codes] == list(map(str, names))


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def python_2_batch(planes, codes):
    """The opcodes of the published files, in which every string is one of bytes."""

    def text(value):
        return b"T" + struct.pack("<I", len(value)) + value

    return b"".join(
        [
            b"\x80\x02}(" + text(b"data") + b"cnumpy.core.multiarray\n_reconstruct\n",
            b"cnumpy\nndarray\nK\x00\x85" + text(b"b") + b"\x87R(K\x01",
            b"K" + bytes([len(planes)]) + b"M\x00\x0c\x86cnumpy\ndtype\n" + text(b"u1"),
            b"K\x00K\x01\x87R(K\x03" + text(b"|") + b"NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb",
            b"\x89" + text(planes.tobytes()) + b"tb" + text(b"labels") + b"](",
            *(b"K" + bytes([code]) for code in codes),
            b"eu.",
        ]
    )


@pytest.mark.parametrize("packed", [False, True])
def test_cifar_in_its_binary_layout(tmp_path, packed):
    folder = tmp_path / "batches"
    folder.mkdir()
    records = np.column_stack([CODES, PLANES])
    records[:4].tofile(folder / "data_batch_1.bin")
    records[4:].tofile(folder / "data_batch_2.bin")
    records.tofile(folder / "test_batch.bin")
    with tarfile.open(tmp_path / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for file in sorted(folder.iterdir(), reverse=True):
            archive.add(file, f"cifar-10-batches-bin/{file.name}")
    assert_holds(tmp_path if packed else folder, PIXELS, NAMES)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("order", "CF")
def test_cifar_in_its_python_layout(tmp_path, protocol, order):
    table = {b"data": np.array(PLANES, order=order), "labels": list(CODES.astype(np.int64))}
    (tmp_path / "data_batch_1").write_bytes(pickle.dumps(table, protocol))
    assert_holds(tmp_path, PIXELS, NAMES)


def test_cifar_as_python_2_wrote_it(tmp_path):
    (tmp_path / "data_batch_1").write_bytes(python_2_batch(PLANES, CODES))
    assert_holds(tmp_path, PIXELS, NAMES)


def test_a_pickle_runs_no_code(tmp_path):
    class Call:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "data_batch_1").write_bytes(pickle.dumps({"data": Call()}))
    with pytest.raises(InputError, match=r"asks to run _?io\.open"):
        open_images(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data_batch_1.bin", bytes(4000), "4,000 bytes"),
        ("data_batch_1.bin", b"\x0a" * 3073, "0 to 9"),
        ("data_batch_1", pickle.dumps({"data": np.array([None])}), "not of integers"),
        ("data_batch_1", pickle.dumps({"data": PLANES, "labels": [1]}), "N 'labels'"),
        ("data_batch_1", pickle.dumps({"data": PLANES})[:900], "not a CIFAR-10 batch"),
        ("cifar-10-python.tar.gz", b"<html>", "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_cifar_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_images(tmp_path)


def test_an_idx_folder_plain_or_gzipped(tmp_path):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(PIXELS[..., 0])))
    with pytest.raises(InputError, match="train-labels"):
        open_images(tmp_path)
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx(CODES))
    assert_holds(tmp_path, PIXELS[..., :1], CODES)


def test_idx_numbers_are_big_endian(tmp_path):
    (tmp_path / "a").write_bytes(idx(np.array([[1, -300]], dtype=">i4"), code=0x0C))
    assert read_idx(tmp_path / "a").tolist() == [[1, -300]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an IDX file"),
        (idx(CODES)[:-1], "5 of 6 bytes"),
        (idx(CODES) + b"\0", "longer than"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "cut off"),
        (gzip.compress(b"\0\0\x08\x02" + b"\0\xff\xff\xff" * 2), "would unpack"),
        (gzip.compress(idx(CODES))[:-12], "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_idx_is_named(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_idx(tmp_path / "a")


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": PIXELS, "labels": NAMES},
        {"x_train": PIXELS.transpose(0, 3, 1, 2), "y_train": NAMES, "x_test": PIXELS[:1]},
        {"X": PIXELS / 255, "y": NAMES},
        {"data": PIXELS.astype(np.float32), "targets": NAMES},
    ],
)
def test_arrays_in_the_usual_layouts(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    assert_holds(tmp_path / "a.npz", PIXELS, NAMES)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": PIXELS / 100 - 1}, "scale them"),
        ({"images": np.full((2, 4, 4), np.nan)}, "scale them"),
        ({"images": PLANES}, r"\(6, 3072\)"),
        ({"images": PIXELS, "labels": [1, 2]}, "2 labels for 6 images"),
        ({"a": PIXELS, "b": CODES}, "holds a, b"),
    ],
)
def test_arrays_that_are_not_images_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        open_images(tmp_path / "a.npz")


def test_arrays_are_cropped_to_a_square_and_resized(tmp_path):
    np.save(tmp_path / "a.npy", np.pad(np.full((2, 8, 12), 90, np.uint8), [(0, 0), (0, 0), (4, 4)]))
    pixels = open_images(tmp_path / "a.npy", size=4).read(np.arange(2))
    np.testing.assert_array_equal(pixels, np.full((2, 4, 4, 1), 90))
