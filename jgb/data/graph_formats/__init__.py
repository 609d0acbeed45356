"""A reader for each way that graphs are saved. `jgb.data.graphs` chooses among them."""
