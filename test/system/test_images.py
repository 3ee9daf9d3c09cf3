"""read_image and the picture exports, against Pillow."""

import io

import numpy as np
import pytest
from afl_files import export, refusal
from PIL import Image


def encoded(image, file_format, **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def noise(mode):
    pixels = np.random.default_rng(1).integers(0, 256, (300, 260, 4), "u1")
    return Image.fromarray(pixels).convert(mode)


def picture(db, statement, file_format, *parameters):
    return Image.open(io.BytesIO(export(db, statement, file_format, *parameters)))


@pytest.mark.parametrize(
    ("mode", "file_format", "names"),
    [
        ("L", "PNG", None),
        ("LA", "PNG", ("gray", "alpha")),
        ("RGBA", "PNG", ("red", "green", "blue", "alpha")),
        ("RGB", "JPEG", ("red", "green", "blue")),
        ("L", "JPEG", None),
    ],
)
def test_pixels_in_and_out(db, mode, file_format, names):
    file = encoded(noise(mode), file_format, progressive=mode == "L")
    expected = np.asarray(Image.open(io.BytesIO(file)))
    found = np.load(io.BytesIO(export(db, "read_image($1)", "npy", file)))
    assert found.dtype.names == names
    assert found.tobytes() == expected.tobytes()
    assert np.array_equal(np.asarray(picture(db, "read_image($1)", "png", file)), expected)
    for size in [0, 20, len(file) // 2, len(file) - 20]:
        assert refusal(db, "read_image($1)", file[:size]).sqlstate == "22P04"


def test_palettes_and_deep_gray(db):
    palette = noise("RGB").quantize(16)
    found = picture(db, "read_image($1)", "png", encoded(palette, "PNG"))
    assert found.tobytes() == palette.convert("RGB").tobytes()
    deep = np.array([[0, 258, 65535]], "u2")
    found = picture(db, "read_image($1)", "png", encoded(Image.fromarray(deep), "PNG"))
    assert np.array_equal(np.asarray(found), deep)


def test_png_stretches_numbers_and_leaves_gaps_clear(db):
    found = picture(db, "build(<v:double null>[y=0:1, x=0:1], '[[-5,null],[(),15]]', true)", "png")
    assert np.asarray(found).tolist() == [[[0, 255], [0, 0]], [[0, 0], [255, 255]]]


def test_heatmap_has_north_up(db):
    """Viridis runs from dark purple to yellow."""
    for labels in ["y * 10", "10 - y * 10"]:
        source = f"project(apply(relabel(build(<v:double>[y=0:1, x=0:1], 0), y, {labels}), w, y), w)"
        found = picture(db, source, "heatmap").convert("RGB")
        assert found.getpixel((found.width // 2, found.height // 4)) == (0xFD, 0xE7, 0x25)
        assert found.getpixel((found.width // 2, found.height * 3 // 4)) == (0x44, 0x01, 0x54)


def test_heatmap_of_a_vast_sparse_array(db):
    found = picture(db, "build(<v:double>[x=0:999999999, y=0:999999999], '[[{5,5}(1)]]', true)", "heatmap")
    assert found.width < 1200
