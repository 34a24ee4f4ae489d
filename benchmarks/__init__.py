"""Each fast path beside its peer, in one run: `make bench`, or `make bench CASES="mmd prompts"`."""
