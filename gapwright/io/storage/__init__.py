"""Files and object stores: listing, reading and atomic replacement."""
