"""Pairing heaps whose nodes are lines of two arrays, with removal of any node.

A heap is named by its top node, or by -1 if it is empty. Fredman, Sedgewick, Sleator and Tarjan, "The pairing heap",
Algorithmica 1, 1986.
"""

from typing import NamedTuple

from kentroid.kernels.runtime.intrinsics import Pointer
from kentroid.kernels.runtime.jit import device_function, inline_function

# A node has `LINK_FIELDS` integers and `VALUE_FIELDS` floats. The fields that are not named here are the caller's.
LINK_FIELDS = 8
_CHILD = 4  # the first one
_NEXT = 5  # sibling
_PREVIOUS = 6  # sibling, or the parent of a first child
VALUE_FIELDS = 2
_KEY = 1


class Nodes(NamedTuple):
    links: Pointer  # (nodes, LINK_FIELDS)
    values: Pointer  # (nodes, VALUE_FIELDS)


@inline_function
def links_of(nodes: Nodes, node: int) -> Pointer:
    return nodes.links + node * LINK_FIELDS


@inline_function
def key_of(nodes: Nodes, node: int) -> float:
    return nodes.values[node * VALUE_FIELDS + _KEY]


@inline_function
def _meld(nodes: Nodes, top: int, other: int) -> int:
    if top < 0 or other < 0:
        return max(top, other)
    if key_of(nodes, other) < key_of(nodes, top):
        top, other = other, top
    child = links_of(nodes, top)[_CHILD]
    links_of(nodes, other)[_NEXT] = child
    links_of(nodes, other)[_PREVIOUS] = top
    links_of(nodes, top)[_CHILD] = other
    if child >= 0:
        links_of(nodes, child)[_PREVIOUS] = other
    return top


@inline_function
def insert(nodes: Nodes, top: int, node: int, key: float) -> int:
    """Add a node to a heap, and return the new top."""
    nodes.values[node * VALUE_FIELDS + _KEY] = key
    links_of(nodes, node)[_CHILD] = -1
    return _meld(nodes, top, node)


@device_function
def remove(nodes: Nodes, top: int, node: int) -> int:
    """Take a node out of its heap, and return the new top."""
    if node == top:
        top = -1
    else:
        previous = links_of(nodes, node)[_PREVIOUS]
        following = links_of(nodes, node)[_NEXT]
        is_first_child = links_of(nodes, previous)[_CHILD] == node
        links_of(nodes, previous)[_CHILD if is_first_child else _NEXT] = following
        if following >= 0:
            links_of(nodes, following)[_PREVIOUS] = previous

    # Meld its children in pairs from the left, which reverses their list. Then meld the pairs from the right.
    pairs = -1
    child = links_of(nodes, node)[_CHILD]
    while child >= 0:
        sibling = links_of(nodes, child)[_NEXT]
        remaining = links_of(nodes, sibling)[_NEXT] if sibling >= 0 else -1
        pair = _meld(nodes, child, sibling)
        links_of(nodes, pair)[_NEXT] = pairs
        pairs = pair
        child = remaining
    melded = -1
    while pairs >= 0:
        pair = pairs
        pairs = links_of(nodes, pair)[_NEXT]
        melded = _meld(nodes, melded, pair)
    return _meld(nodes, top, melded)
