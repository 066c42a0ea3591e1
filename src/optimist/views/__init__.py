"""One module for each kind of result: what to say of it and how to draw it."""
