"""Zstandard, and the `zipfile` that knows it: from the standard library since Python 3.14, else its backport."""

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
    """For what we compressed ourselves, in half the time that `decompress` takes on little data."""
    return ZstdDecompressor().decompress(data)
