"""Plug-ins that a feed's bytes pass through on their way to the storage."""

from __future__ import annotations

import io
import sys
from importlib import import_module
from typing import IO, Any

from minicrawl._components.loading import load_object

__all__ = ["Bz2Plugin", "GzipPlugin", "LZMAPlugin", "PostProcessingManager", "ZstdPlugin"]


class CompressionPlugin:
    module: str  # By name, since Python can be built without bz2 or lzma.

    def __init__(self, file: IO[bytes], feed_options: dict[str, Any]) -> None:
        self.file = file
        self.feed_options = feed_options
        prefix = f"{self.module.rpartition('.')[2]}_"
        options = {
            name.removeprefix(prefix): value
            for name, value in feed_options.items()
            if name.startswith(prefix)
        }
        self._stream = self._compressor(import_module(self.module), options)

    def _compressor(self, module: Any, options: dict[str, Any]) -> Any:
        return module.open(self.file, "wb", **options)

    @classmethod
    def read_back(cls, file: IO[bytes]) -> IO[bytes]:
        plain: IO[bytes] = import_module(cls.module).open(file, "rb")
        return plain

    def write(self, data: bytes) -> int:
        return int(self._stream.write(data))

    def close(self) -> None:
        self._stream.close()


class GzipPlugin(CompressionPlugin):
    """Feed options: ``gzip_compresslevel``, ``gzip_mtime``, ``gzip_filename``."""

    module = "gzip"

    def _compressor(self, module: Any, options: dict[str, Any]) -> Any:
        # Without a name, gzip would record that of the temporary file.
        return module.GzipFile(fileobj=self.file, mode="wb", **{"filename": "", **options})


class Bz2Plugin(CompressionPlugin):
    """Feed option: ``bz2_compresslevel``."""

    module = "bz2"


class LZMAPlugin(CompressionPlugin):
    """Feed options: ``lzma_format``, ``lzma_check``, ``lzma_preset``, ``lzma_filters``."""

    module = "lzma"


class ZstdPlugin(CompressionPlugin):
    """Feed option: ``zstd_level``."""

    module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"

    def _compressor(self, module: Any, options: dict[str, Any]) -> Any:
        parameter = module.CompressionParameter
        # Without a checksum, a damaged file could be read as other items.
        chosen = {parameter.checksum_flag: 1, parameter.compression_level: options.pop("level", 3)}
        stream = module.open(self.file, "wb", options=chosen, **options)
        stream.write(b"")  # Or an empty feed would have no frame, which zstd takes for damage.
        return stream


class PostProcessingManager(io.IOBase):
    """A file whose bytes pass through each plug-in in order, and then reach ``file``."""

    def __init__(self, plugins: list[Any], file: IO[bytes], feed_options: dict[str, Any]) -> None:
        self._chain: list[Any] = []
        self.plugins = [load_object(plugin) for plugin in plugins]
        self.file = self.head_plugin = file
        self.feed_options = feed_options
        for plugin in reversed(self.plugins):
            self.head_plugin = plugin(self.head_plugin, feed_options)
            self._chain.append(self.head_plugin)

    def write(self, data: bytes) -> int:
        self.head_plugin.write(data)
        return len(data)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.file.tell()

    def close(self) -> None:
        while self._chain:
            self._chain.pop().close()
