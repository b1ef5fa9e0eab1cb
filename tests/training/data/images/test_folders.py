import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from phasescope.core.errors import InputError
from phasescope.training.data.images import image_sources, open_images

ORANGE = (200, 100, 40)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_CACHE", str(tmp_path / ".cache"))


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (12, 9), ORANGE)).save(path, **options)


def pixels_of(folder, size=8):
    images = open_images(folder, size=size)
    return images.read(np.arange(len(images)))


def png_that_declares(side):
    content = io.BytesIO()
    Image.new("RGB", (1, 1)).save(content, "PNG")
    old = content.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + old[24:29]
    return old[:12] + header + struct.pack(">I", zlib.crc32(header)) + old[33:]


def test_hidden_things_are_skipped_and_other_files_are_noted(tmp_path):
    for name in ["cat/a.JPEG", "cat/deep/b.png", "dög/c.webp", ".git/d.png", "__MACOSX/e.png"]:
        save(tmp_path / name)
    (tmp_path / "cat/._a.JPEG").write_bytes(b"\0\5\26\7")
    (tmp_path / "cat/boxes.txt").write_text("1 2 3 4")
    (tmp_path / "cat/loop").symlink_to(tmp_path)
    save(tmp_path / "cover.png")
    images = open_images(tmp_path, size=8)
    assert images.ids.tolist() == ["cat/a.JPEG", "cat/deep/b.png", "dög/c.webp"]
    assert (images.labels.names, images.labels.codes.tolist()) == (("cat", "dög"), [0, 0, 1])
    assert "2 file(s)" in images.notes[0]


def test_train_and_val_are_not_taken_for_classes(tmp_path):
    for name in ["train/a/1.png", "train/b/1.png", "val/a/1.png"]:
        save(tmp_path / name)
    assert open_images(tmp_path).ids.tolist() == ["a/1.png", "b/1.png"]


def test_a_class_may_be_called_train(tmp_path):
    for name in ["bus/1.png", "train/1.png"]:
        save(tmp_path / name)
    assert open_images(tmp_path).labels.names == ("bus", "train")


def test_a_flat_folder_has_no_labels(tmp_path):
    save(tmp_path / "a.png")
    assert open_images(tmp_path).labels is None


def test_the_first_classes_and_images_are_chosen_before_any_is_opened(tmp_path):
    for name in ["10/a.png", "9/a.png", "9/b.png", "2/a.png"]:
        save(tmp_path / name)
    (tmp_path / "9/c.png").touch()
    assert open_images(tmp_path, classes=2, per_class=1).ids.tolist() == ["2/a.png", "9/a.png"]
    with pytest.raises(InputError, match="is 4, but the images have 3"):
        open_images(tmp_path, classes=4)


@pytest.mark.parametrize(
    ("name", "image", "colour"),
    [
        ("grey.jpg", Image.new("L", (9, 9), 77), (77, 77, 77)),
        ("cmyk.jpg", Image.new("RGB", (9, 9), ORANGE).convert("CMYK"), ORANGE),
        ("opaque.png", Image.new("RGBA", (9, 9), (*ORANGE, 255)), ORANGE),
        ("clear.png", Image.new("RGBA", (9, 9), (*ORANGE, 0)), (255, 255, 255)),
        ("palette.gif", Image.new("RGB", (9, 9), ORANGE), ORANGE),
        ("deep.png", Image.new("I;16", (9, 9), 77 * 256), (77, 77, 77)),
        ("dot.png", Image.new("RGB", (1, 1), ORANGE), ORANGE),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, name, image, colour):
    save(tmp_path / name, image)
    np.testing.assert_allclose(pixels_of(tmp_path), np.broadcast_to(colour, (1, 8, 8, 3)), atol=3)


def test_a_photograph_is_turned_upright(tmp_path):
    left_is_white = Image.fromarray(np.repeat([[255] * 4 + [0] * 4], 8, axis=0).astype(np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to view.
    save(tmp_path / "a.png", left_is_white, exif=exif)
    assert pixels_of(tmp_path)[0, :, 0, 0].tolist() == [255] * 4 + [0] * 4


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_is_undone_as_pillow_does_it(tmp_path, name, orientation):
    noise = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    save(tmp_path / name, Image.fromarray(noise), exif=exif)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(pixels_of(tmp_path)[0], ImageOps.exif_transpose(image))


def test_an_odd_tag_costs_neither_the_image_nor_its_orientation(tmp_path):
    left_is_white = Image.fromarray(np.repeat([[255] * 4 + [0] * 4], 8, axis=0).astype(np.uint8))
    turned = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    tags = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + turned + resolution_as_text + bytes(4)
    save(tmp_path / "a.png", left_is_white, exif=tags)
    save(tmp_path / "b.png", left_is_white, exif=b"Exif\0\0no tags at all")
    upright, as_stored = pixels_of(tmp_path)[..., 0]
    assert upright[:, 0].tolist() == as_stored[0].tolist() == [255] * 4 + [0] * 4


@pytest.mark.parametrize("memory_mb", [0, 100], ids=["streamed", "in memory"])
def test_broken_files_are_named_or_skipped(tmp_path, memory_mb):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8))
    for name in ["a/good.jpg", "b/cut.jpg", "b/cut.png", "c/good.png"]:
        save(tmp_path / name, noise)
    for file in tmp_path.glob("b/cut.*"):
        file.write_bytes(file.read_bytes()[:1500])
    (tmp_path / "a/empty.jpg").touch()
    (tmp_path / "a/gone.jpg").symlink_to(tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"4 of 6.*empty.jpg.*gone.jpg.*cut.jpg.*cut.png.*skip_b"):
        open_images(tmp_path, memory_mb=memory_mb)
    images = open_images(tmp_path, memory_mb=memory_mb, skip_broken=True)
    assert images.labels.names == ("a", "c")
    assert images.read(np.arange(2)).std() > 20


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_giant_image_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "giant.png").write_bytes(png_that_declares(side))
    with pytest.raises(InputError, match=r"giant.png \(over [\d,]+ pixels"):
        open_images(tmp_path)


def test_a_clean_check_is_remembered_until_a_file_changes(tmp_path, monkeypatch):
    save(tmp_path / "a.png")
    open_images(tmp_path, memory_mb=0)
    with monkeypatch.context() as patch:
        patch.delattr(image_sources, "decode_images")
        open_images(tmp_path, memory_mb=0)
    (tmp_path / "a.png").write_text("no longer")
    with pytest.raises(InputError, match="not an image"):
        open_images(tmp_path, memory_mb=0)


def test_an_empty_or_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_images(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        open_images(tmp_path / "nowhere")
