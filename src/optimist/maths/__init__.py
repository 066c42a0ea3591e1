"""Scalar mathematics in plain Python, which runs interpreted or compiled without change."""
