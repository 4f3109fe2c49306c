"""Planning a revision: which earlier jobs it takes over. Start with `planner`."""
