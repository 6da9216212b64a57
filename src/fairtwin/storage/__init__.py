"""Model files: a zip of JSON, NumPy arrays and LightGBM text. Loading runs no code from the file."""

from fairtwin.storage.archive import load, save

__all__ = ["load", "save"]
