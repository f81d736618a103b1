"""Every way of saving a photo gives the pixels, and the decision, that a clean JPEG gives."""

import io
import os
import signal
import struct
import zlib
from functools import partial

import numpy as np
import pillow_heif
import pytest
from harness import only_linux
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from service.engine.decoding import MAX_PHOTO_BYTES, child, decode_image
from service.engine.errors import DecoderProcessError, UnusableImageError

SIZE = (240, 320)
FULL_SIZE = 10_000
"""A `min_side` that reduces nothing."""

# How a photo is stored under each EXIF orientation, from where the standard puts its first row and first column.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: partial(np.rot90, k=2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: partial(np.rot90, k=-1),
}


def save_image(image, format, mode=None, **options):
    file = io.BytesIO()
    if format == "HEIF":
        pillow_heif.register_heif_opener()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


def save_rotated(image, format, orientation, endian=">", **options):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({ExifTags.Base.Make: "Maker", ExifTags.Base.Orientation: orientation})
    return save_image(Image.fromarray(STORED[orientation](np.asarray(image))), format, exif=exif.tobytes(), **options)


def scale_levels(image, white, dtype):
    return (np.asarray(image.convert("L")) / 255 * white).astype(dtype)


def save_high_depth(image, format, white=65535, dtype=np.uint16):
    return save_image(Image.fromarray(scale_levels(image, white, dtype)), format)


def save_with_hot_pixel(image):
    sensor = scale_levels(image, 1023, np.uint16)
    sensor[0, 5] = 65535
    return save_image(Image.fromarray(sensor), "PNG")


def save_high_depth_pgm(image, white):
    return b"P5 %d %d %d\n" % (*image.size, white) + scale_levels(image, white, ">u2").tobytes()


def save_text_pgm(image):
    return b"P2 %d %d 255\n" % image.size + b" ".join(b"%d" % level for level in image.convert("L").tobytes())


def build_second_frame(image):
    return {"save_all": True, "append_images": [ImageOps.invert(image)]}


COLOUR_FILES = {
    **{
        format: partial(save_image, format=format)
        for format in ("JPEG", "HEIF", "AVIF", "WEBP", "PNG", "BMP", "TIFF", "GIF")
    },
    **{f"alpha {format}": partial(save_image, format=format, mode="RGBA") for format in ("PNG", "TIFF", "HEIF")},
    **{f"CMYK {format}": partial(save_image, format=format, mode="CMYK") for format in ("JPEG", "TIFF")},
    **{
        f"orientation {orientation}": partial(save_rotated, format="JPEG", orientation=orientation)
        for orientation in STORED
    },
    **{f"rotated {f}": partial(save_rotated, format=f, orientation=6) for f in ("HEIF", "AVIF", "WEBP", "PNG", "TIFF")},
    "progressive JPEG": partial(save_image, format="JPEG", progressive=True),
    "little-endian EXIF": partial(save_rotated, format="JPEG", orientation=6, endian="<"),
    "JPEG without an end": lambda image: save_image(image, "JPEG")[:-2],
    "progressive JPEG without an end": lambda image: save_image(image, "JPEG", progressive=True)[:-2],
    "JPEG with stray bytes": lambda image: save_image(image, "JPEG").replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "JPEG with stray bytes at its end": lambda image: save_image(image, "JPEG")[:-2] + bytes(64) + b"\xff\xd9",
    "tiled HEIF": partial(save_image, format="HEIF", tile_size=128),
    "palette PNG": lambda image: save_image(image.quantize(), "PNG"),
    "compressed TIFF": partial(save_image, format="TIFF", compression="tiff_lzw"),
    "Lab TIFF": partial(save_image, format="TIFF", mode="LAB"),
    "16-bit PPM": lambda image: b"P6 %d %d 65535\n" % image.size + np.asarray(image).repeat(2).tobytes(),
    "multi-picture JPEG": lambda image: save_image(image, "MPO", **build_second_frame(image)),
    "animated GIF": lambda image: save_image(image, "GIF", **build_second_frame(image)),
    "JPEG with a video": lambda image: save_image(image, "JPEG") + b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 4000,
    "JPEG with damaged EXIF": partial(save_image, format="JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff"),
}
GREY_FILES = {
    **{
        f"grey {format}": partial(save_image, format=format, mode="L")
        for format in ("JPEG", "PNG", "BMP", "TIFF", "PPM")
    },
    **{f"16-bit grey {format}": partial(save_high_depth, format=format) for format in ("PNG", "TIFF", "PPM")},
    **{
        f"{bits} bits in a 16-bit {format}": partial(save_high_depth, format=format, white=2**bits - 1)
        for bits in (10, 12)
        for format in ("PNG", "TIFF", "PPM")
    },
    **{f"{bits}-bit PGM": partial(save_high_depth_pgm, white=2**bits - 1) for bits in (10, 12)},
    **{
        f"float TIFF up to {white}": partial(save_high_depth, format="TIFF", white=white, dtype=np.float32)
        for white in (1, 255)
    },
    "10-bit PNG with a hot pixel": save_with_hot_pixel,
    "grey PNG with alpha": partial(save_image, format="PNG", mode="LA"),
    "text PGM": save_text_pgm,
}
FILES = COLOUR_FILES | GREY_FILES


def make_portrait(pgm):
    """An ORL face, enlarged and tinted so that swapped channels would show."""
    return ImageOps.colorize(Image.open(io.BytesIO(pgm)).resize(SIZE), "black", (255, 215, 170))


@pytest.fixture(scope="module")
def face(orl):
    return make_portrait(orl["s1"][0])


def compute_mean_difference(pixels, expected):
    assert pixels.shape == np.shape(expected)
    return np.abs(pixels.astype(int) - np.asarray(expected)).mean()


def get_decode_error(photo):
    with pytest.raises(UnusableImageError) as caught:
        decode_image(photo, colour=True, min_side=240)
    return caught.value


@pytest.mark.parametrize("kind", FILES)
def test_every_format_decodes_to_the_same_pixels(face, kind):
    photo, grey = FILES[kind](face), face.convert("L")
    rgb = np.asarray(face if kind in COLOUR_FILES else grey.convert("RGB"))
    assert compute_mean_difference(decode_image(photo, colour=False, min_side=FULL_SIZE).pixels, grey) < 3
    assert compute_mean_difference(decode_image(photo, colour=True, min_side=FULL_SIZE).pixels, rgb[..., ::-1]) < 3


def test_colours_under_transparent_pixels_are_ignored(face):
    hidden = face.copy()
    hidden.putalpha(0)
    assert np.ptp(decode_image(save_image(hidden, "PNG"), colour=True, min_side=FULL_SIZE).pixels) == 0


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("min_side", "scale"), [(500, 1), (121, 1), (120, 2), (70, 2), (60, 4), (15, 8)])
def test_jpeg_is_downscaled_as_far_as_min_side_allows(face, progressive, min_side, scale):
    photo = decode_image(save_rotated(face, "JPEG", 8, progressive=progressive), colour=False, min_side=min_side)
    assert (photo.scale, photo.is_finest) == (scale, scale == 1)
    assert compute_mean_difference(photo.pixels, face.convert("L").reduce(scale)) < 3


@pytest.mark.parametrize(
    ("format", "size", "min_side", "scale"),
    [("JPEG", (6000, 8000), 240, 8), ("JPEG", (6000, 8000), FULL_SIZE, 2), ("BMP", (2163, 2884), 240, 2)],
)
def test_large_photo_is_downscaled(face, format, size, min_side, scale):
    large = face.convert("L").resize(size, Image.Resampling.NEAREST)
    photo = decode_image(save_image(large, format), colour=False, min_side=min_side)
    assert (photo.scale, photo.is_finest) == (scale, min_side == FULL_SIZE)
    assert compute_mean_difference(photo.pixels, large.reduce(scale)) < 1


def test_embedded_thumbnail_is_never_used(face):
    photo = decode_image(save_image(face.resize((720, 960)), "HEIF", thumbnails=[320]), colour=False, min_side=240)
    assert photo.pixels.shape == (960, 720)


def build_jpeg_header(width, height, **options):
    photo = save_image(Image.new("RGB", (8, 8)), "JPEG", **options)
    return photo.replace(struct.pack(">BHH", 8, 8, 8), struct.pack(">BHH", 8, height, width), 1)


def build_multi_scan_header(width, height):
    return build_jpeg_header(width, height).replace(b"\xff\xda\0\x0c\x03", b"\xff\xda\0\x08\x01")


def build_repeated_scans(side, count, between=b""):
    photo = save_image(Image.new("L", (side, side)), "JPEG", progressive=True)
    last = photo.rindex(b"\xff\xda")
    return photo[:last] + between + photo[last:-2] * count + photo[-2:]


def build_png_header(width, height):
    photo = save_image(Image.new("L", (8, 8)), "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + photo[24:29]
    return photo[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + photo[33:]


@pytest.mark.parametrize(
    ("header", "limit"),
    [
        (partial(build_jpeg_header, 15_000, 14_001), "210 megapixels"),
        (partial(build_jpeg_header, 65_000, 65_000), "210 megapixels"),
        (partial(build_jpeg_header, 10_000, 5_001, progressive=True), "50 megapixels"),
        (partial(build_multi_scan_header, 10_000, 5_001), "50 megapixels"),
        (partial(build_repeated_scans, 64, 65), "64 scans"),
        (partial(build_png_header, 10_000, 6_501), "65 megapixels"),
        (lambda: save_image(Image.new("L", (4200, 4100)), "WEBP", lossless=True, method=0), "17 megapixels"),
        (lambda: save_image(Image.new("L", (7500, 7500)), "WEBP", lossless=True, method=0), "17 megapixels"),
        (partial(build_png_header, 1, 60_000_000), "20 times"),
        (partial(build_jpeg_header, 33_000, 1), "20 times"),
        (lambda: b"P2 2000 1051 255\n", "2 megapixels"),
        (partial(bytes, MAX_PHOTO_BYTES + 1), "64 MB"),
    ],
)
def test_photo_past_a_limit_is_rejected_from_its_header(header, limit):
    error = get_decode_error(header())
    assert error.code == "image_too_large"
    assert limit in error.detail


@only_linux
def test_resource_limits_stop_a_costly_file_and_the_next_is_decoded(face):
    false_end, stray_bytes = b"\xff\xfe\0\x04\xff\xd9", b"\0\0\xff\xdb"
    assert "too much time" in get_decode_error(build_repeated_scans(4000, 20_000, false_end)).detail
    assert (
        get_decode_error(build_jpeg_header(14_000, 14_000, progressive=True).replace(b"\xff\xdb", stray_bytes, 1)).code
        == "image_too_large"
    )
    assert (
        compute_mean_difference(
            decode_image(save_image(face, "PNG"), colour=False, min_side=FULL_SIZE).pixels, face.convert("L")
        )
        < 1
    )


@pytest.mark.parametrize("photo", [b"", b"hello", b"<svg/>", b"%PDF-1.7", b"%!PS-Adobe-3.0 EPSF-3.0\n"])
def test_non_image_files_are_rejected(photo):
    error = get_decode_error(photo)
    assert error.code == "unreadable_image"
    assert "not a readable photo" in error.detail


@pytest.mark.parametrize(
    "kind", ["JPEG", "progressive JPEG", "HEIF", "AVIF", "WEBP", "PNG", "BMP", "TIFF", "GIF", "12-bit PGM"]
)
def test_truncated_file_is_rejected(face, kind):
    photo = FILES[kind](face)
    assert get_decode_error(photo[: len(photo) // 2]).code == "unreadable_image"


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "PNG", "BMP", "TIFF", "GIF", "PPM"])
@given(damage=st.dictionaries(st.integers(0, 199), st.integers(0, 255), min_size=1, max_size=4))
def test_corrupt_header_gives_pixels_or_an_image_error(face, format, damage):
    photo = bytes(damage.get(index, byte) for index, byte in enumerate(save_image(face.reduce(8), format)))
    try:
        assert decode_image(photo, colour=False, min_side=240).pixels.ndim == 2
    except UnusableImageError as error:
        assert error.code in ("unreadable_image", "image_too_large")


def save_10_bit_heif(size, **options):
    file, pixels = io.BytesIO(), bytes(6 * size[0] * size[1])
    pillow_heif.from_bytes("RGB;16", size, pixels).save(file, enc_params={"preset": "ultrafast"}, **options)
    return file.getvalue()


def build_heif_header(width, height):
    photo = save_10_bit_heif((64, 64), chroma=444)
    return photo.replace(b"ispe" + struct.pack(">III", 0, 64, 64), b"ispe" + struct.pack(">III", 0, width, height))


def build_cmyk_header(width, height):
    photo = save_image(Image.new("CMYK", (8, 8)), "JPEG", progressive=True)
    return photo.replace(struct.pack(">BHH", 8, 8, 8), struct.pack(">BHH", 8, height, width), 1)


@only_linux
@pytest.mark.parametrize(
    "build_photo",
    [
        partial(save_10_bit_heif, (8000, 6000)),
        partial(build_heif_header, 8000, 6000),
        partial(build_cmyk_header, 8000, 6000),
    ],
    ids=["10-bit HEIF", "4:4:4 HEIF", "progressive CMYK JPEG"],
)
def test_photo_past_the_memory_limit_is_too_large_and_not_damaged(build_photo):
    error = get_decode_error(build_photo())
    assert error.code == "image_too_large"
    assert "memory" in error.detail


@only_linux
def test_killed_decoder_fails_the_whole_batch_and_is_restarted(face, pipeline, monkeypatch):
    photos, dump = [save_image(face, "JPEG"), save_image(face, "PNG")], child.pickle.dump

    def kill_decoder_and_dump(*arguments):
        child._get_decoder(os.getpid())._process.kill()
        dump(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(child.pickle, "dump", kill_decoder_and_dump)
        with pytest.raises(DecoderProcessError, match="signal 9"):
            pipeline.detect_faces(photos, enrolling=True)
    assert [result.crop.shape for result in pipeline.detect_faces(photos, enrolling=True)] == [(160, 160, 3)] * 2


@only_linux
@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGINT", "SIGTERM"])
def test_decoder_survives_a_shutdown_signal_to_the_process_group(face, signal_name):
    decode = partial(decode_image, save_image(face, "PNG"), colour=False, min_side=FULL_SIZE)
    decode()
    process = child._get_decoder(os.getpid())._process
    process.send_signal(signal.Signals[signal_name])
    assert decode().pixels.shape == SIZE[::-1]
    assert process.poll() is None
