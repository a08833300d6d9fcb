"""Data sets, held in memory and served as tensors."""

from gentools.data.dataset import Dataset
from gentools.data.npz import save_npz
from gentools.data.pixels import to_float, to_uint8
from gentools.data.sources import load_data

__all__ = ["Dataset", "load_data", "save_npz", "to_float", "to_uint8"]
