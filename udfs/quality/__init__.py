"""UDFs for a look at the samples: their principal components, and their quality."""

from . import components, samples

__all__ = ["components", "samples"]
