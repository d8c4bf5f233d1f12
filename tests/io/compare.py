"""Round trips between the library and its peers: compare.py LIBRARY [numpy] [torch] [safetensors]

Values are random bits, so NaNs and denormals are among them, and are compared bit for bit.
"""

import importlib
import itertools
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from binding import Context, LibraryError, Tensor

Array = Any
Case = tuple[str, bool]

WIDENED = {"int16": "int32", "uint16": "int32", "uint32": "int64"}
TYPES = ["bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64", *WIDENED]
SHAPES = [(), (1,), (7,), (0, 3), (5, 3), (2, 3, 4), (1, 2, 1, 2, 1, 2, 1, 3), (1031, 1021)]
NAMES = ["weight", "层.é😀", 'a"b\\c\n', "007", "", "1e5", "null"]
METADATA = {"format": "pt", "step": "12", "é\t": '"层"', "": ""}
BFLOAT16 = "V2"  # NumPy lacks it
HAS_DLPACK_1 = np.lib.NumpyVersion(np.__version__) >= "2.1.0"

generator = np.random.default_rng(1)


def random_array(dtype: str, shape: tuple[int, ...]) -> Array:
    size = np.dtype(dtype).itemsize
    bits = generator.integers(0, 2 if dtype == "bool" else 256, size * int(np.prod(shape)), np.uint8)
    return bits.view(dtype).reshape(shape)


def layouts(dtype: str) -> dict[str, Array]:
    base = random_array(dtype, (4, 5, 6))
    return {
        "dense": base,
        "permuted": base.transpose(2, 0, 1),
        "sliced": base[1:, ::2, 3:5],
        "reversed": base[::-1, :, ::-2],
        "repeated": np.lib.stride_tricks.as_strided(base, (3, 6), (0, base.itemsize)),
        "scalar": base[1, 2, 3, ...],
        "empty": base[:, :0],
    }


def as_loaded(array: Array) -> Array:
    return array.astype(WIDENED.get(array.dtype.name, array.dtype))


def bits_of(array: Array) -> bytes:
    """Kernels move float16 through float32, which may change one NaN into another."""
    return bytes((np.where(np.isnan(array), np.float16("nan"), array) if array.dtype == "f2" else array).tobytes())


def equal(a: Array, b: Array) -> bool:
    return bool(a.dtype == b.dtype and a.shape == b.shape and bits_of(a) == bits_of(b))


def holds(tensor: Tensor, array: Array) -> bool:
    dtype = BFLOAT16 if tensor.dtype == "bfloat16" else tensor.dtype
    return equal(np.frombuffer(tensor.read(), dtype).reshape(tensor.shape), as_loaded(array))


def refusal(action: Callable[..., object], *arguments: object) -> str:
    try:
        action(*arguments)
    except LibraryError as error:
        return str(error)
    return ""


def npy_files(context: Context, path: Path) -> Iterator[Case]:
    versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
    for dtype, shape, order, endian in itertools.product(TYPES, SHAPES, "CF", "<>"):
        array = random_array(dtype, shape)
        path.unlink(missing_ok=True)  # the last tensor may have it mapped
        with path.open("wb") as file:
            np.lib.format.write_array(file, array.astype(array.dtype.newbyteorder(endian), order), next(versions))
        tensor = context.load_npy(path)
        yield f"load {endian}{dtype}{shape} in order {order}", holds(tensor, array)
        if endian == "<":
            tensor.save_npy(path)
            yield f"save {dtype}{shape} from order {order}", equal(np.load(path), as_loaded(array))


def npy_refusals(context: Context, path: Path) -> Iterator[Case]:
    causes = {"c16": "complex", "u8": "uint64", "O": "objects", "U3": "strings", "M8[s]": "dates", "f4,i4": "struct"}
    for dtype, cause in causes.items():
        np.save(path, np.zeros(2, dtype))
        yield f"refuse {dtype}", cause in refusal(context.load_npy, path)
    np.savez(path.with_suffix(".npz"), np.zeros(2))
    yield "refuse an archive", ".npz (unzip" in refusal(context.load_npy, path.with_suffix(".npz"))


def numpy_dlpack(context: Context, _: Path) -> Iterator[Case]:
    types = TYPES if HAS_DLPACK_1 else TYPES[1:]  # an older NumPy may not exchange bool
    for dtype, versioned in itertools.product(types, {False, HAS_DLPACK_1}):
        for layout, array in layouts(dtype).items():
            tensor = context.from_capsule(array.__dlpack__(max_version=(1, 0)) if versioned else array.__dlpack__())
            tensor.versioned = versioned
            back = np.from_dlpack(tensor)
            shared = context.on_cpu and dtype not in WIDENED and array.size > 0
            name = f"{layout} {dtype}, DLPack {int(versioned)}"
            yield f"import {name}", holds(tensor, array)
            yield f"export {name}", equal(back, as_loaded(array)) and np.shares_memory(array, back) == shared


def numpy_lifetime(context: Context, _: Path) -> Iterator[Case]:
    other = Context(sys.argv[1])
    array = np.arange(5, dtype=np.float32)
    watch = weakref.ref(array)
    back = np.from_dlpack(other.from_capsule(array.__dlpack__()))
    del array
    other.close()
    yield "an export outlives its context", back.tolist() == [0, 1, 2, 3, 4] and (watch() is None) != context.on_cpu
    del back
    yield "the last deleter frees the first array", watch() is None


def torch_tensors() -> Iterator[tuple[str, Any]]:
    torch = importlib.import_module("torch")
    for dtype in [*TYPES, "bfloat16"]:
        base = torch.from_numpy(random_array("float16" if dtype == "bfloat16" else dtype, (4, 5, 6)))
        base = base.view(getattr(torch, dtype))
        views = [base, base.permute(2, 0, 1), base[1:, ::2, 3:5], base[0, 0].expand(3, 6), base[1, 2, 3], base[:, :0]]
        yield from ((f"{dtype}{list(view.shape)}", view) for view in views)


def as_numpy(tensor: Any) -> Array:
    torch = importlib.import_module("torch")
    return tensor.view(torch.int16).numpy().view(BFLOAT16) if tensor.dtype == torch.bfloat16 else tensor.numpy()


def torch_dlpack(context: Context, _: Path) -> Iterator[Case]:
    torch = importlib.import_module("torch")
    for (name, view), versioned in itertools.product(torch_tensors(), (False, True)):
        tensor = context.from_capsule(view.__dlpack__(max_version=(1, 0) if versioned else None))
        tensor.versioned = versioned
        back = torch.from_dlpack(tensor)
        shared = context.on_cpu and back.dtype == view.dtype
        in_place = view.numel() == 0 or (back.data_ptr() == view.data_ptr()) == shared
        yield f"import {name}, DLPack {int(versioned)}", holds(tensor, as_numpy(view))
        yield f"export {name}, DLPack {int(versioned)}", equal(as_numpy(back), as_loaded(as_numpy(view))) and in_place


def safetensors_files(context: Context, path: Path) -> Iterator[Case]:
    torch = importlib.import_module("torch")
    peer = importlib.import_module("safetensors.torch")
    originals = {name: view.contiguous().clone() for name, view in torch_tensors()}
    originals |= {name: torch.randn(600, 501) for name in NAMES}
    peer.save_file(originals, path, METADATA)
    tensors, metadata = context.load_safetensors(path)
    yield "load names and metadata", set(tensors) == set(originals) and metadata == METADATA
    context.save_safetensors(tensors, metadata, path)
    saved = peer.load_file(path)
    with importlib.import_module("safetensors").safe_open(path, "pt") as file:
        yield "save names and metadata", set(saved) == set(originals) and file.metadata() == METADATA
    for name, original in originals.items():
        yield f"load {name!r}", holds(tensors[name], as_numpy(original))
        yield f"save {name!r}", equal(as_numpy(saved[name]), as_loaded(as_numpy(original)))
    other = path.with_name("other")
    for dtype, cause in {"float8_e4m3fn": "F8_E4M3", "uint64": "U64", "complex64": "C64"}.items():
        peer.save_file({"x": torch.zeros(2, dtype=getattr(torch, dtype))}, other)
        yield f"refuse {dtype}", cause in refusal(context.load_safetensors, other)
    torch.save(originals["weight"], other)
    yield "refuse a pickle", "torch.save" in refusal(context.load_safetensors, other)


PEERS: dict[str, list[Callable[[Context, Path], Iterator[Case]]]] = {
    "numpy": [npy_files, npy_refusals, numpy_dlpack, numpy_lifetime],
    "torch": [torch_dlpack],
    "safetensors": [safetensors_files],
}


def main() -> int:
    if len(sys.argv) < 3 or not set(sys.argv[2:]) <= set(PEERS):
        sys.exit(__doc__)
    failures = 0
    for peer in sys.argv[2:]:
        for group in PEERS[peer]:
            context = Context(sys.argv[1])
            with tempfile.TemporaryDirectory() as folder:
                cases = list(group(context, Path(folder, "tensor.npy")))
            context.close()
            failed = [name for name, passed in cases if not passed]
            version = importlib.import_module(peer).__version__
            print(f"{peer} {version}, {group.__name__}: {len(cases) - len(failed)} of {len(cases)} passed")
            print(*(f"  FAILED: {name}\n" for name in failed), sep="", end="")
            failures += len(failed)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
