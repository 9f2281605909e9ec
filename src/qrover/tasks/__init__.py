"""Tasks: what there is to learn, each a world with reset and step."""
