"""What every stage uses: diagnostics, size limits, free memory and optional libraries."""
