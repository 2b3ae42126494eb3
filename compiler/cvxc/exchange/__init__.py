"""This package reads and writes the field's formats for cone programs: the Conic Benchmark Format, and sparse SDPA."""
