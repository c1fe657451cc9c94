"""The same models on data that does not fit one machine. docs/dask.md gives the method.

The estimators take Dask frames and arrays as they take any other, so little here is public.
"""

try:
    from masame.dask.connecting import connected
except ModuleNotFoundError as error:
    raise ImportError("This needs Dask. Install it with: pip install 'masame[dask]'") from error

__all__ = ["connected"]
