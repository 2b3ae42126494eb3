"""Clarabel, and what it takes to call it: the standard form, scaling, and retries."""
