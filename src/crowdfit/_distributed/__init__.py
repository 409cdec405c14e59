"""The count-based models on a Dask cluster. Dask loads on first use."""
