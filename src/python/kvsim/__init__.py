"""A paged KV-cache allocator simulator."""
