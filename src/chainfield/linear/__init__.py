"""Models whose scores are sums of feature weights."""
