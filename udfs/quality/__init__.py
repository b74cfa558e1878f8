"""UDFs for a look at the samples: their principal components, and their quality."""
