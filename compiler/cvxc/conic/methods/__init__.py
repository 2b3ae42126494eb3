"""The methods that propose answers. `plan` chooses among them, and none is trusted."""
