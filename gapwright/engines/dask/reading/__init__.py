"""Reading a source into typed partitions."""
