"""A Transformation System for scientific data production."""
