"""The exhibits of the gallery: each tests one published claim and reports what it measured."""
