"""The library's file and DLPack functions, through ctypes."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

SIZES = {"bool": 1, "int8": 1, "uint8": 1, "int32": 4, "int64": 8}
SIZES |= {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
CPU = (1, 0)

# A capsule keeps a pointer to its name, so these must outlive it.
PLAIN, VERSIONED = b"dltensor", b"dltensor_versioned"
USED = {PLAIN: b"used_dltensor", VERSIONED: b"used_dltensor_versioned"}


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("dim", c_int64 * 8))


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "te_open": (c_void_p, c_char_p),
    "te_close": (None, c_void_p),
    "te_describe": (c_char_p, c_void_p),
    "te_last_error": (c_char_p,),
    "te_check": (c_int, c_void_p),
    "te_shape_of": (Shape, c_void_p),
    "te_dtype_of": (c_int, c_void_p),
    "te_read": (c_int, c_void_p, c_void_p, c_size_t),
    "te_load_npy": (c_void_p, c_void_p, c_char_p),
    "te_save_npy": (c_int, c_void_p, c_char_p),
    "te_safetensors_open": (c_void_p, c_char_p),
    "te_safetensors_close": (None, c_void_p),
    "te_safetensors_count": (c_size_t, c_void_p),
    "te_safetensors_name": (c_char_p, c_void_p, c_size_t),
    "te_safetensors_load": (c_void_p, c_void_p, c_void_p, c_char_p),
    "te_safetensors_metadata": (c_char_p, c_void_p, c_char_p),
    "te_safetensors_metadata_key": (c_char_p, c_void_p, c_size_t),
    "te_safetensors_save": (c_int, c_size_t, POINTER(c_char_p), POINTER(c_void_p), POINTER(c_char_p), c_char_p),
    "te_from_dlpack": (c_void_p, c_void_p, c_void_p),
    "te_from_dlpack_versioned": (c_void_p, c_void_p, c_void_p),
    "te_to_dlpack": (c_void_p, c_void_p),
    "te_to_dlpack_versioned": (c_void_p, c_void_p),
}
CAPSULE_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "PyCapsule_New": (py_object, c_void_p, c_char_p, c_void_p),
    "PyCapsule_GetName": (c_char_p, py_object),
    "PyCapsule_GetPointer": (c_void_p, py_object, c_char_p),
    "PyCapsule_SetName": (c_int, py_object, c_char_p),
}


def declared(library: ctypes.CDLL, signatures: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    for name, (result, *parameters) in signatures.items():
        getattr(library, name).restype = result
        getattr(library, name).argtypes = parameters
    return library


capsules = declared(ctypes.pythonapi, CAPSULE_SIGNATURES)


class LibraryError(Exception):
    """A failure, with the library's message."""


class Context:
    """On the device that TE_DEVICE names."""

    def __init__(self, library: str) -> None:
        self.c = declared(ctypes.CDLL(str(Path(library).resolve())), SIGNATURES)
        self.handle = self.c.te_open(None)
        self.require(self.handle)
        self.description: str = self.c.te_describe(self.handle).decode()
        self.on_cpu = self.description.lower().startswith("cpu")

    def require(self, success: object) -> None:
        if not success:
            raise LibraryError(self.c.te_last_error().decode(errors="replace"))

    def close(self) -> None:
        self.c.te_close(self.handle)

    def load_npy(self, path: Path) -> "Tensor":
        return Tensor(self, self.c.te_load_npy(self.handle, bytes(path)))

    def load_safetensors(self, path: Path) -> tuple[dict[str, "Tensor"], dict[str, str]]:
        file = self.c.te_safetensors_open(bytes(path))
        self.require(file)
        names = [self.c.te_safetensors_name(file, i) for i in range(self.c.te_safetensors_count(file))]
        tensors = {name.decode(): Tensor(self, self.c.te_safetensors_load(self.handle, file, name)) for name in names}
        metadata: dict[str, str] = {}
        while (key := self.c.te_safetensors_metadata_key(file, len(metadata))) is not None:
            metadata[key.decode()] = self.c.te_safetensors_metadata(file, key).decode()
        self.c.te_safetensors_close(file)
        return tensors, metadata

    def save_safetensors(self, tensors: dict[str, "Tensor"], metadata: dict[str, str], path: Path) -> None:
        names = (c_char_p * len(tensors))(*(name.encode() for name in tensors))
        handles = (c_void_p * len(tensors))(*(tensor.handle for tensor in tensors.values()))
        pairs = (c_char_p * (2 * len(metadata) + 1))(*(text.encode() for pair in metadata.items() for text in pair))
        self.require(self.c.te_safetensors_save(len(tensors), names, handles, pairs, bytes(path)) == 0)

    def from_capsule(self, capsule: object) -> "Tensor":
        name = capsules.PyCapsule_GetName(capsule)
        source = capsules.PyCapsule_GetPointer(capsule, name)
        capsules.PyCapsule_SetName(capsule, USED[name])
        take = self.c.te_from_dlpack if name == PLAIN else self.c.te_from_dlpack_versioned
        return Tensor(self, take(self.handle, source))


class Tensor:
    """Lasts until its context is closed."""

    def __init__(self, context: Context, handle: int) -> None:
        self.context, self.handle = context, handle
        context.require(context.c.te_check(handle) == 0)
        shape = context.c.te_shape_of(handle)
        self.shape = tuple(shape.dim[: shape.rank])
        self.dtype = list(SIZES)[context.c.te_dtype_of(handle)]
        self.versioned = True  # whether __dlpack__ offers DLPack 1 to a consumer that knows it

    def read(self) -> bytes:
        size = SIZES[self.dtype]
        for dim in self.shape:
            size *= dim
        out = ctypes.create_string_buffer(size)
        self.context.require(self.context.c.te_read(self.handle, out, size) == 0)
        return out.raw

    def save_npy(self, path: Path) -> None:
        self.context.require(self.context.c.te_save_npy(self.handle, bytes(path)) == 0)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: object) -> Any:
        versioned = self.versioned and max_version is not None
        c = self.context.c
        exported = (c.te_to_dlpack_versioned if versioned else c.te_to_dlpack)(self.handle)
        self.context.require(exported)
        return capsules.PyCapsule_New(exported, VERSIONED if versioned else PLAIN, None)
