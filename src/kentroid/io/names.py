"""Column names: making them unique, and finding the ones that a user means."""

from collections.abc import Iterable

from kentroid.text import folded

VECTOR = "vector"  # the name of the one column of an array that is read as vectors


def unique_names(headings: Iterable[str]) -> dict[str, str]:
    """Map a unique one-line name for each column to its heading. Saved models rely on these names."""
    names: dict[str, str] = {}
    copies: dict[str, int] = {}
    for position, heading in enumerate(headings, 1):
        base = " ".join(heading.replace("\0", " ").split()) or f"column {position}"
        if base.startswith("^") or base == "*":  # Polars would take these for patterns
            base = f"({base})"
        name = base
        while name in names:
            copies[base] = copies.get(base, 1) + 1
            name = f"{base}_{copies[base]}"
        names[name] = heading
    return names


def find_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str | None]:
    """The column that each wanted name means: the same name, else the only one that differs in case or spacing."""
    exact = set(names)
    loose: dict[str, str | None] = {}
    for name in exact:
        loose[folded(name)] = None if folded(name) in loose else name
    asked = list(wanted)
    taken = exact.intersection(asked)
    found: dict[str, str | None] = {}
    for name in asked:
        near = loose.get(folded(name))
        if name in exact:
            found[name] = name
        else:
            found[name] = None if near in taken else near
    return found


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """Map each wanted name to one that is not taken in any letter case: `cluster`, else `cluster_2`, and so on."""
    used = set(map(folded, taken))
    names = {}
    for name in wanted:
        free = name
        copy = 1
        while folded(free) in used:
            copy += 1
            free = f"{name}_{copy}"
        used.add(folded(free))
        names[name] = free
    return names
