"""Runs machine code through ctypes, on any system and Python. Bundles carry a copy of this file."""

import ctypes
import mmap
import sys


def run(code: bytes, size: int) -> bytes:
    """Call machine code that fills a zeroed buffer of `size` bytes."""
    if sys.platform == "win32":
        commit_and_reserve, execute_read_write = 0x3000, 0x40
        allocate = ctypes.WinDLL("kernel32").VirtualAlloc
        allocate.restype = ctypes.c_void_p
        address = allocate(None, ctypes.c_size_t(len(code)), commit_and_reserve, execute_read_write)
        if not address:
            raise ctypes.WinError()
    else:
        access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        page = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE, access)
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    ctypes.memmove(address, code, len(code))
    answer = ctypes.create_string_buffer(size)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(answer)
    return answer.raw
