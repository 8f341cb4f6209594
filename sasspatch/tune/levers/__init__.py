"""The kinds of change that the search tries. Each proposes one at random, near the best so far."""
