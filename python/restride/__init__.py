"""Tensor data-movement operators at the speed of a memory copy."""

from restride import _startup, cuda
from restride._fold import FoldReport, fold
from restride._functions import (
    broadcast_to,
    concat,
    copy,
    gather,
    gather_elements,
    gather_nd,
    pack,
    pad,
    reshape,
    reverse,
    reverse_sequence,
    roll,
    slice,
    split,
    tile,
    transpose,
    unpack,
)
from restride._fuse import fuse
from restride._graph import Graph, Session, Value
from restride._native import (
    __version__,
    cache_size,
    empty_cache,
    get_cache_limit,
    get_instruction_set,
    get_num_threads,
    set_cache_limit,
    set_instruction_set,
    set_num_threads,
    supported_instruction_sets,
)
from restride._registry import Operator, TensorType, explain, find_operator, operators

__all__ = [
    "FoldReport",
    "Graph",
    "Operator",
    "Session",
    "TensorType",
    "Value",
    "__version__",
    "broadcast_to",
    "cache_size",
    "concat",
    "copy",
    "cuda",
    "empty_cache",
    "explain",
    "find_operator",
    "fold",
    "fuse",
    "gather",
    "gather_elements",
    "gather_nd",
    "get_cache_limit",
    "get_instruction_set",
    "get_num_threads",
    "operators",
    "pack",
    "pad",
    "reshape",
    "reverse",
    "reverse_sequence",
    "roll",
    "set_cache_limit",
    "set_instruction_set",
    "set_num_threads",
    "slice",
    "split",
    "supported_instruction_sets",
    "tile",
    "transpose",
    "unpack",
]

_startup.configure()
