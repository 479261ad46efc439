"""What happens once, on import."""

import sys

from restride import _native


def _in_multiprocessing_child() -> bool:
    # A child has imported this module already, and others need not pay for importing it.
    process = sys.modules.get("multiprocessing.process")
    if process is None:
        return False
    # A spawned child imports the main module before it learns of its parent.
    starting = getattr(process.current_process(), "_inheriting", False)
    return bool(starting) or process.parent_process() is not None


def configure() -> None:
    """Read the environment now, so that a bad setting fails the import and not a later call."""
    _native.get_num_threads()
    _native.get_cache_limit()
    _native.get_instruction_set()
    _native.get_streaming_threshold()
    if _in_multiprocessing_child():
        _native.set_num_threads(1)
        _native.shrink_cache_for_worker()
