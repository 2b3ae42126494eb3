"""What each name stands for: its resolution, its data, and the context and symbol table that hold it."""
