import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from chainfield.errors import ChainfieldError, InputError, LimitError
from chainfield.scans.ocr.images import MAX_PAGES, pictures
from chainfield.scans.ocr.reading import read_scan


def ink(path):
    """Which pixels are dark, on each page."""
    return [np.asarray(picture.image.convert("L")) < 128 for picture in pictures(str(path))]


def corner(mode="L", paper="white", dark="black"):
    image = Image.new(mode, (48, 32), paper)
    image.paste(Image.new(mode, (16, 8), dark))
    return image


CORNER = np.asarray(corner()) < 128
# How a camera stores the upright picture, for each EXIF orientation.
STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90", 8: "ROTATE_270"}
STORED[7] = "TRANSVERSE"


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a.tif"])
def test_photos_are_turned_upright(tmp_path, orientation, name):
    exif = Image.Exif()
    exif[0x0112] = orientation
    corner().transpose(Image.Transpose[STORED[orientation]]).save(tmp_path / name, exif=exif)
    np.testing.assert_array_equal(ink(tmp_path / name), [CORNER])


@pytest.mark.parametrize(
    ("name", "mode", "paper", "dark"),
    [
        ("a.png", "RGBA", (0, 0, 0, 0), "black"),
        ("a.png", "LA", (0, 0), (0, 255)),
        ("a.png", "I;16", 60_000, 9_000),
        ("a.png", "P", (255, 255, 255), (0, 0, 0)),
        ("a.jpg", "CMYK", (0, 0, 0, 0), (0, 0, 0, 255)),
        ("a.tiff", "1", 1, 0),
    ],
)
def test_every_kind_of_pixel(tmp_path, name, mode, paper, dark):
    image = corner("RGB").quantize() if mode == "P" else corner(mode, paper, dark)
    image.save(tmp_path / name, dpi=(300, 300))
    np.testing.assert_array_equal(ink(tmp_path / name), [CORNER])


def test_only_a_tiff_has_pages(tmp_path):
    for name, format in (("a.tif", "TIFF"), ("a.jpg", "MPO")):
        corner().save(tmp_path / name, format, save_all=True, append_images=[corner().rotate(180)])
    np.testing.assert_array_equal(ink(tmp_path / "a.tif"), [CORNER, CORNER[::-1, ::-1]])
    np.testing.assert_array_equal(ink(tmp_path / "a.jpg"), [CORNER])


def test_a_fax_gets_square_pixels_and_keeps_its_unit(tmp_path):
    corner("1").save(tmp_path / "a.tif", dpi=(200, 100), compression="group4")
    (picture,) = pictures(str(tmp_path / "a.tif"))
    assert (picture.image.size, picture.width, picture.height) == ((48, 64), 48, 32)


@pytest.mark.parametrize("side", [12_500, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, write, side):
    corner().save(tmp_path / "a.png")
    content = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(LimitError, match=r"a\.png.*150,000,000 pixels"):
        read_scan(write("a.png", content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]), None)


def test_too_many_pages_are_refused_before_any_is_read(write):
    size = 2 + 6 * 12 + 4
    tags = {256: 1, 257: 1, 258: 8, 262: 1, 273: 0, 279: 1}
    directory = struct.pack("<H", 6) + b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    links = [*(8 + size * number for number in range(1, MAX_PAGES + 1)), 0]
    content = b"II*\0\x08\0\0\0" + b"".join(directory + struct.pack("<I", link) for link in links)
    with pytest.raises(LimitError, match=r"a\.tif.*1,000 pages"):
        read_scan(write("a.tif", content), None)


def test_unreadable_images_are_named(tmp_path, write, printed):
    printed("Total").save(tmp_path / "whole.png")
    printed("Total").save(tmp_path / "postscript.png", "EPS")
    write("cut.png", (tmp_path / "whole.png").read_bytes()[:600])
    for name, message in (("cut.png", "damaged"), ("postscript.png", "not a PNG"), ("gone.png", "cannot read it")):
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_scan(tmp_path / name, None)
    with pytest.raises(ChainfieldError, match=r"whole\.png.*--lang"):
        read_scan(tmp_path / "whole.png", None)


def test_odd_exif_data_does_not_spoil_a_photo(tmp_path):
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    tags = b"II*\0\x08\0\0\0\x02\0" + struct.pack("<HHII", 274, 3, 1, 6) + resolution_as_text + bytes(4)
    corner().transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=b"Exif\0\0" + tags)
    corner().save(tmp_path / "a.png", exif=b"no tags at all")
    np.testing.assert_array_equal(ink(tmp_path / "a.jpg") + ink(tmp_path / "a.png"), [CORNER, CORNER])


def test_each_page_of_a_tiff_has_its_own_tags(write):
    with TiffImagePlugin.AppendingTiffWriter(content := io.BytesIO(), new=True) as file:
        for tags in ({282: 200, 283: 100}, {296: 1, 282: 1, 283: 1}, {274: 6}, {}):
            corner().save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
        path = write("a.tif", content.getvalue())
    assert [page.shape for page in ink(path)] == [(64, 48), (32, 48), (48, 32), (32, 48)]


def test_sixteen_bits_where_zero_is_white(tmp_path, write):
    corner("I;16", 0, 60_000).save(tmp_path / "a.tif")
    black, white = (struct.pack("<HHII", 262, 3, 1, zero_is_black) for zero_is_black in (1, 0))
    np.testing.assert_array_equal(
        ink(write("a.tif", (tmp_path / "a.tif").read_bytes().replace(black, white))), [CORNER]
    )
