"""Import Zstandard and the `zipfile` that knows it, from Python 3.14's standard library or from its backport."""

import sys
from types import ModuleType

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdDecompressor, ZstdError, ZstdFile, compress, decompress
else:
    from backports.zstd import ZstdDecompressor, ZstdError, ZstdFile, compress, decompress

__all__ = ["ZstdDecompressor", "ZstdError", "ZstdFile", "compress", "decompress", "decompress_frame", "zipfile_module"]


def zipfile_module() -> ModuleType:
    import importlib

    return importlib.import_module("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")


def decompress_frame(data: bytes | memoryview) -> bytes:
    """Decompress one frame that we wrote ourselves. On little data this takes half the time of `decompress`."""
    return ZstdDecompressor().decompress(data)
