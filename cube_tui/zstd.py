"""Zstandard, and the `zipfile` that knows it: from the standard library since Python 3.14, else its backport."""

import sys
from types import ModuleType

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdCompressor, ZstdError, ZstdFile, compress, decompress
else:
    from backports.zstd import ZstdCompressor, ZstdError, ZstdFile, compress, decompress

__all__ = ["ZstdCompressor", "ZstdError", "ZstdFile", "compress", "decompress", "zipfile_module"]


def zipfile_module() -> ModuleType:
    import importlib

    return importlib.import_module("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")
