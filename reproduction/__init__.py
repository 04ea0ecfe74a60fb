"""The study of "Bridging PCA and Neural Networks", run with the package's public API."""
