"""A fixed-capacity replacement for `heapq` in compiled code, which cannot grow a list.

It pops entries in the same order as `heapq`.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.routing.array_types import FloatArray, IntArray

clear_heap = list.clear


class ArrayHeap(NamedTuple):
    """A binary min-heap of (priority, item) entries."""

    priorities: FloatArray
    items: NDArray[np.uint32]
    size: IntArray
    """The entry count, in a one-element array so that it is mutable."""

    @classmethod
    def with_capacity(cls, capacity: int) -> ArrayHeap:
        return cls(np.zeros(capacity), np.zeros(capacity, np.uint32), np.zeros(1, np.int64))


def _is_less(priority: float, item: int, other_priority: float, other_item: int) -> bool:
    return priority < other_priority if priority != other_priority else item < other_item


def _sift_up(heap: ArrayHeap, index: int, priority: float, item: int) -> None:
    """Store an entry at the vacant `index`, or at the ancestor that restores the heap order."""
    priorities, items, _ = heap
    while index > 0:
        parent = (index - 1) >> 1
        if not _is_less(priority, item, priorities[parent], items[parent]):
            break
        priorities[index], items[index], index = priorities[parent], items[parent], parent
    priorities[index], items[index] = priority, item


def _push_entry(heap: ArrayHeap, entry: tuple[float, int]) -> None:
    _sift_up(heap, heap.size[0], entry[0], entry[1])
    heap.size[0] += 1


def _pop_entry(heap: ArrayHeap) -> tuple[float, int]:
    """Move the vacancy down to a leaf and sift the last entry up from it, which saves a branch."""
    priorities, items, size = heap
    min_entry, last_index, vacant_index, child = (priorities[0], items[0]), size[0] - 1, 0, 1
    while child < last_index:
        child += _is_less(priorities[child + 1], items[child + 1], priorities[child], items[child])
        priorities[vacant_index], items[vacant_index] = priorities[child], items[child]
        vacant_index, child = child, 2 * child + 1
    _sift_up(heap, vacant_index, priorities[last_index], items[last_index])
    size[0] = last_index
    return min_entry


def _clear_entries(heap: ArrayHeap) -> None:
    heap.size[0] = 0


ARRAY_HEAP_BINDINGS = frozendict(
    {heappush: _push_entry, heappop: _pop_entry, clear_heap: _clear_entries}
)
