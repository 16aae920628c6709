"""A flight recorder for GPU jobs. The product is the `gputape` command; see its --help."""
