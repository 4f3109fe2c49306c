"""The rules: a module for each role, and the transitions that they all go through."""
