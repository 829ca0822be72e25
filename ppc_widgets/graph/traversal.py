"""Algorithms on directed graphs of names: reachability, and topological order with cycles."""

import graphlib
from collections.abc import Collection, Container, Iterable, Mapping


def find_reachable(
    names: Iterable[str], edges: Mapping[str, Collection[str]], stop: Container[str] = ()
) -> set[str]:
    """Return the names that are one or more `edges` away from `names`, on paths that avoid the names in `stop`."""
    reached: set[str] = set()
    frontier = list(names)
    while frontier:
        for target in edges[frontier.pop()]:
            if target not in reached and target not in stop:
                reached.add(target)
                frontier.append(target)
    return reached


def sort_dependency_groups(parents: Mapping[str, Collection[str]]) -> list[tuple[str, ...]]:
    """Return the strongly connected components of the names in `parents`, in topological order, parents first.

    A parent that is not a key of `parents` is ignored.
    """
    groups: dict[str, tuple[str, ...]] = {name: (name,) for name in parents}
    while True:
        edges = {}
        for group in groups.values():
            parent_groups = {groups[parent] for name in group for parent in parents[name] if parent in groups}
            edges[group] = sorted(parent_groups - {group})
        try:
            return list(graphlib.TopologicalSorter(edges).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            merged_group = tuple(sorted({*group for group in cycle}))
            groups.update(dict.fromkeys(merged_group, merged_group))
