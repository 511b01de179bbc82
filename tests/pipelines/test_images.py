from hashlib import md5
from io import BytesIO

import pytest
from PIL import Image
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from minicrawl.pipelines.images import ImagesPipeline
from tests.support.components import build
from tests.support.media import digest, pass_through, stored


def picture(mode="RGB", colour="red", kind="PNG", size=(80, 40), **options):
    Image.new(mode, size, colour).save(buf := BytesIO(), kind, **options)
    return buf.getvalue()


@pytest.fixture
def fetch(site, tmp_path):
    async def run(*bodies, pipeline=ImagesPipeline, **settings):
        for number, body in enumerate(bodies):
            site[f"/{number}"] = body
        item = {"image_urls": [site.url(f"/{number}") for number in range(len(bodies))]}
        done = await pass_through(pipeline, [item], IMAGES_STORE=tmp_path, **settings)
        assert not done.crawler.failed
        return item["images"]

    return run


def sizes(folder):
    return {name: Image.open(BytesIO(data)).size for name, data in stored(folder).items()}


@pytest.mark.parametrize("thumbs", [{"s": (20, 20), "l": (99, 99)}, '{"s":[20,20],"l":[99,99]}'])
@ensureDeferred
async def test_thumbnails_keep_the_shape_and_never_grow(site, fetch, tmp_path, thumbs):
    [result] = await fetch(picture(), IMAGES_THUMBS=thumbs)
    name = f"{digest(site.url('/0'))}.jpg"
    expected = {"full": (80, 40), "thumbs/s": (20, 10), "thumbs/l": (80, 40)}
    assert sizes(tmp_path) == {f"{folder}/{name}": size for folder, size in expected.items()}
    assert result["checksum"] == md5(stored(tmp_path)[result["path"]]).hexdigest()
    assert await fetch(picture(), IMAGES_THUMBS=thumbs) == [{**result, "status": "uptodate"}]
    assert await fetch(picture(), IMAGES_EXPIRES=0) == [result]


@pytest.mark.parametrize(
    ("body", "colour"),
    [
        (picture("RGBA", (0, 0, 0, 0)), (255, 255, 255)),
        (picture("LA", (0, 0)), (255, 255, 255)),
        (picture("P", 0, "GIF", transparency=0), (255, 255, 255)),
        (picture("I;16", 0x8000), (128, 128, 128)),
        (picture("CMYK", (0, 255, 255, 0), "JPEG"), (255, 0, 0)),
        (picture(kind="WEBP", lossless=True), (255, 0, 0)),
    ],
    ids=["rgba", "la", "gif", "16 bits", "cmyk", "webp"],
)
@ensureDeferred
async def test_each_format_becomes_a_jpeg_that_looks_the_same(fetch, tmp_path, body, colour):
    [result] = await fetch(body)
    with Image.open(tmp_path / result["path"]) as image:
        assert (image.format, image.mode) == ("JPEG", "RGB")
        assert image.getpixel((0, 0)) == pytest.approx(colour, abs=3)


@ensureDeferred
async def test_a_jpeg_keeps_its_bytes_unless_it_must_be_turned(fetch, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright, turned = await fetch(picture(kind="JPEG"), picture(kind="JPEG", exif=exif))
    assert stored(tmp_path)[upright["path"]] == picture(kind="JPEG")
    assert sizes(tmp_path)[turned["path"]] == (40, 80)


@ensureDeferred
async def test_what_is_small_broken_or_no_image_is_left_out(site, fetch, tmp_path, caplog):
    bodies = [picture(size=(79, 99)), picture(size=(99, 39)), b"<html>", picture()[:60], picture()]
    [result] = await fetch(*bodies, IMAGES_MIN_WIDTH=80, IMAGES_MIN_HEIGHT=40)
    assert result["url"] == site.url("/4")
    assert list(stored(tmp_path)) == [result["path"]]
    for reason in ("It is 79x99", "It is 99x39", "not in an image format", "cannot be read"):
        assert reason in caplog.text


@ensureDeferred
async def test_overrides(fetch, tmp_path):
    class Custom(ImagesPipeline):
        THUMBS = {"s": (10, 10)}

        def file_path(self, request, response=None, info=None, *, item=None):
            return "a.jpg"

        def thumb_path(self, request, thumb_id, response=None, info=None):
            return f"a-{thumb_id}.jpg"

        def convert_image(self, image, size=None):
            return super().convert_image(image.crop((0, 0, 40, 40)), size)

        def get_images(self, response, request, info, *, item=None):
            for path, image, buf in super().get_images(response, request, info, item=item):
                yield path, image, buf
            yield "copy.jpg", image, buf

        def image_downloaded(self, response, request, info, *, item=None):
            return "md5:" + super().image_downloaded(response, request, info, item=item)

    [result] = await fetch(picture(), pipeline=Custom)
    assert sizes(tmp_path) == {"a.jpg": (40, 40), "a-s.jpg": (10, 10), "copy.jpg": (10, 10)}
    assert result["checksum"] == "md5:" + md5(stored(tmp_path)["a.jpg"]).hexdigest()


@pytest.mark.parametrize("thumbs", [[50, 50], {"s": 50}, "small", {"s": (0, 0)}])
def test_thumbnails_that_make_no_sense(tmp_path, thumbs):
    with pytest.raises(ConfigurationError, match=r"IMAGES_THUMBS .* Write it as"):
        build(ImagesPipeline, {"IMAGES_STORE": tmp_path, "IMAGES_THUMBS": thumbs})


@ensureDeferred
async def test_an_override_opens_the_picture_itself(fetch, tmp_path):
    class Own(ImagesPipeline):
        def get_images(self, response, request, info, *, item=None):
            yield "own.jpg", *self.convert_image(self._Image.open(BytesIO(response.body)), (8, 8))

    await fetch(picture(), pipeline=Own)
    assert Image.open(BytesIO(stored(tmp_path)["own.jpg"])).size == (8, 4)
