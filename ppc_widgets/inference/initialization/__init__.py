"""The search for posterior modes that precedes warm-up. The entry point is `mode_search.find_modes`."""
