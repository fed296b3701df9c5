"""The arithmetic behind the model-based methods. It knows arrays, not configs or files."""
