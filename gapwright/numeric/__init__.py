"""The numerical routines behind the model-based methods. They know nothing of configs or files."""
