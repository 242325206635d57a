"""scikit-learn and Dask."""
