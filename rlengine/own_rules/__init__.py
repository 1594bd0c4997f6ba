"""A user's own update rule, as a learner. `rule` makes one; docs/own-rules.md is its manual."""
