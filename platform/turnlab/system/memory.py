"""Spares large corpora the garbage collector, which walks all of them again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_collection() -> Iterator[None]:
    """Pause garbage collection while many dialogues are built. They have no cycles to leak."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage less often, since imports and corpora make many objects that all last."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def frozen_heap() -> Iterator[None]:
    """Within the block, collections pass over all that exists now, such as a loaded corpus."""
    if gc.get_freeze_count():  # Unfreezing would also release what the program itself has frozen.
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
