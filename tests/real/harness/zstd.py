"""Zstandard, in which Codex sends its requests to ChatGPT. Python 3.11 has no module for it."""

import ctypes
import mmap
import sys

LIBRARY = "/opt/homebrew/lib/libzstd.dylib" if sys.platform == "darwin" else "libzstd.so.1"
# Pages that are not written cost nothing.
LARGEST = 256 * 1024 * 1024


def decompress(data: bytes) -> bytes:
    function = ctypes.CDLL(LIBRARY).ZSTD_decompress
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t]
    function.restype = ctypes.c_ssize_t
    with mmap.mmap(-1, LARGEST) as output:
        address = ctypes.addressof(ctypes.c_char.from_buffer(output))
        size = function(address, LARGEST, data, len(data))
        if size < 0:
            raise ValueError(f"Zstandard error {-size}")
        return output[:size]
