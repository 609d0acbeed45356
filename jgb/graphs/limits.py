"""The largest graphs that a few bytes of a file, or one call, may ask for."""

MOST_NODES = 10_000_000
MOST_EDGES = 50_000_000


def check_size(nodes: int, edges: float = 0, most_edges: int = MOST_EDGES) -> None:
    """Refuse a graph before any memory is spent on it."""
    for count, most, noun in (nodes, MOST_NODES, "nodes"), (edges, most_edges, "edges"):
        if count > most:
            raise ValueError(
                f"the graph would have {round(count):,} {noun}, but the limit is {most:,}"
            )
