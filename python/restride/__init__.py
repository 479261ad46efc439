"""Tensor data-movement operators at the speed of a memory copy."""

from restride import _startup
from restride._functions import gather, reverse, reverse_sequence, unpack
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
    "Operator",
    "TensorType",
    "__version__",
    "cache_size",
    "empty_cache",
    "explain",
    "find_operator",
    "gather",
    "get_cache_limit",
    "get_instruction_set",
    "get_num_threads",
    "operators",
    "reverse",
    "reverse_sequence",
    "set_cache_limit",
    "set_instruction_set",
    "set_num_threads",
    "supported_instruction_sets",
    "unpack",
]

_startup.configure()
