"""The kernel's side of the notebook widgets: their state, messages and static output. The views are in js/."""
