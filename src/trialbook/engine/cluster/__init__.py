"""Coding trials on a Dask cluster, whose workers share no disk with us."""
