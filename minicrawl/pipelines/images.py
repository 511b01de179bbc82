"""The pipeline that downloads an item's images, and stores them as JPEG with thumbnails."""

from __future__ import annotations

import json
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING, Any

from minicrawl._async.blocking import LOCAL, aside
from minicrawl._components.hooks import names, with_item
from minicrawl.exceptions import ConfigurationError
from minicrawl.pipelines.files import FilesPipeline, Info, step, url_digest
from minicrawl.pipelines.media import FileException, call_hook
from minicrawl.pipelines.stores import new_checksum

if TYPE_CHECKING:
    from PIL.Image import Image

    from minicrawl.http import Request, Response

__all__ = ["ImageException", "ImagesPipeline"]

_ORIENTATION = 0x0112  # an Exif tag


class ImageException(FileException):
    """The response is no image, or is too small."""


class ImagesPipeline(FilesPipeline):
    MEDIA_NAME = "image"
    MIN_WIDTH = 0
    MIN_HEIGHT = 0
    THUMBS: dict[str, tuple[int, int]] = {}
    DEFAULT_IMAGES_URLS_FIELD = "image_urls"
    DEFAULT_IMAGES_RESULT_FIELD = "images"
    _kind = "IMAGES"

    def __init__(self, store_uri: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(store_uri, *args, **kwargs)
        if find_spec("PIL") is None:
            raise ConfigurationError(
                f"{type(self).__name__} needs Pillow. Install it: pip install 'minicrawl[images]'"
            )
        self.min_width = int(self._option("MIN_WIDTH", self.MIN_WIDTH))
        self.min_height = int(self._option("MIN_HEIGHT", self.MIN_HEIGHT))
        given = self._option("THUMBS", self.THUMBS)
        try:
            sizes = json.loads(given) if isinstance(given, str) else given
            self.thumbs = {name: (int(x), int(y)) for name, (x, y) in sizes.items()}
            if any(min(size) < 1 for size in self.thumbs.values()):
                raise ValueError("a side is under one pixel")
        except (AttributeError, TypeError, ValueError) as error:
            raise ConfigurationError(
                f'IMAGES_THUMBS is {given!r}. Write it as {{"small": [50, 50]}}.'
            ) from error

    @property
    def _Image(self) -> Any:
        """Pillow's module, under the name that overrides written for Scrapy use."""
        return import_module("PIL.Image")

    def file_path(
        self, request: Request, response: Any = None, info: Any = None, *, item: Any = None
    ) -> str:
        return f"full/{url_digest(request)}.jpg"

    def thumb_path(
        self,
        request: Request,
        thumb_id: str,
        response: Any = None,
        info: Any = None,
        *,
        item: Any = None,
    ) -> str:
        return f"thumbs/{thumb_id}/{url_digest(request)}.jpg"

    @step
    async def file_downloaded(
        self, response: Response, request: Request, info: Info, *, item: Any = None
    ) -> Any:
        return await call_hook(with_item(self.image_downloaded, item), response, request, info)

    @step
    async def image_downloaded(
        self, response: Response, request: Request, info: Info, *, item: Any = None
    ) -> Any:
        """Store the image and its thumbnails, and give the image's checksum."""
        get_images = with_item(self.get_images, item)
        images = await call_hook(lambda: list(get_images(response, request, info)))
        checksum = new_checksum(images[0][2].getvalue()).hexdigest() if images else None
        # The image goes last: once it is there, a later crawl takes its thumbnails for granted.
        for path, image, buf in [*images[1:], *images[:1]]:
            meta = {"width": image.width, "height": image.height}
            await self._persist(path, buf, info, meta=meta, headers={"Content-Type": "image/jpeg"})
        return checksum

    def get_images(
        self, response: Response, request: Request, info: Info, *, item: Any = None
    ) -> Iterator[tuple[str, Image, BytesIO]]:
        """The path, picture and bytes of the image, and then of each thumbnail."""
        paths = self._paths(response, request, info, item)
        for path, version in zip(paths, aside(LOCAL, self._versions, response.body), strict=True):
            yield path, *version

    def convert_image(
        self, image: Image, size: Any = None, response_body: BytesIO | None = None
    ) -> tuple[Image, BytesIO]:
        """The picture in RGB, within ``size``, and its JPEG. This runs in a thread."""
        from PIL import Image

        if image.format == "JPEG" and image.mode == "RGB" and response_body and not size:
            return image, response_body
        if image.mode.startswith("I;16"):
            image = image.point(lambda level: level / 256)  # Or all but black turns white.
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB")
        if size:
            image.thumbnail(size, Image.Resampling.LANCZOS)
        image.save(buf := BytesIO(), "JPEG")
        return image, buf

    def _paths(self, response: Response, request: Request, info: Info, item: Any) -> list[str]:
        full = with_item(self.file_path, item)(request, response=response, info=info)
        thumb = with_item(self.thumb_path, item)
        return [full, *(thumb(request, name, response=response, info=info) for name in self.thumbs)]

    def _versions(self, body: bytes) -> list[tuple[Image, BytesIO]]:
        picture = _upright(body)
        if picture.width < self.min_width or picture.height < self.min_height:
            raise ImageException(
                f"It is {picture.width}x{picture.height}, and IMAGES_MIN_WIDTH and "
                f"IMAGES_MIN_HEIGHT ask for {self.min_width}x{self.min_height}."
            )
        takes_body = names(self.convert_image, "response_body")

        def convert(image: Image, size: Any, data: bytes) -> tuple[Image, BytesIO]:
            more = {"response_body": BytesIO(data)} if takes_body else {}
            return self.convert_image(image, size, **more)

        full, buf = convert(picture, None, body)
        return [
            (full, buf),
            *(convert(full, size, buf.getvalue()) for size in self.thumbs.values()),
        ]


def _upright(body: bytes) -> Image:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        picture = Image.open(BytesIO(body))
        picture.load()
        is_upright = picture.getexif().get(_ORIENTATION, 1) == 1
        return picture if is_upright else ImageOps.exif_transpose(picture)
    except UnidentifiedImageError:
        raise ImageException("It is not in an image format that Pillow reads.") from None
    except Exception as error:  # Each of Pillow's decoders has errors of its own.
        raise ImageException(f"The image cannot be read: {error}") from error
