"""Templates and profiles as bytes: nested dataclasses as safetensors, one tensor for each leaf. Nothing is pickled."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from service.engine.results import Floats

FORMAT = 3
MAX_FULL_PRECISION_SIZE = 2000
"""Larger float arrays are stored at half precision."""


def pack_record(record: object) -> bytes:
    """Return the dataclass `record` as bytes. Its field names become the keys, so renaming one needs a new FORMAT."""
    return safetensors.numpy.save({"format": np.array(FORMAT), **dict(_iterate_leaves(record, ""))})


def unpack_record[Record](record_type: type[Record], data: bytes) -> Record:
    """Return the `record_type` in `data`. Raises ValueError if it is incomplete or in another format."""
    try:
        tensors = safetensors.numpy.load(data)
        if tensors["format"] != FORMAT:
            raise ValueError(f"another release's scorer wrote it (format {tensors['format']}, not {FORMAT})")
        record: Record = _build_value(record_type, "", tensors)
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"it is not a complete {record_type.__name__.lower()}") from error
    return record


def _iterate_leaves(value: Any, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _iterate_leaves(getattr(value, field.name), f"{path}/{field.name}")
    elif isinstance(value, tuple):
        yield path, np.array(len(value))
        for index, item in enumerate(value):
            yield from _iterate_leaves(item, f"{path}/{index}")
    elif isinstance(value, str):
        yield path, np.frombuffer(value.encode(), np.uint8)
    else:
        yield path, np.array(value, np.float16 if np.size(value) > MAX_FULL_PRECISION_SIZE else None, order="C")


_get_field_types = cache(get_type_hints)


def _build_value(record_type: Any, path: str, tensors: Mapping[str, NDArray[Any]]) -> Any:
    if record_type in (int, float):
        return record_type(tensors[path])
    if record_type is str:
        return tensors[path].tobytes().decode()
    if record_type == Floats:
        return tensors[path].astype(np.float32, copy=False)
    if get_origin(record_type) is tuple:
        return tuple(
            _build_value(get_args(record_type)[0], f"{path}/{index}", tensors) for index in range(int(tensors[path]))
        )
    if isinstance(record_type, type) and is_dataclass(record_type):
        return record_type(
            *(_build_value(hint, f"{path}/{name}", tensors) for name, hint in _get_field_types(record_type).items())
        )
    return tensors[path]
