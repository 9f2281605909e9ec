"""The tuners, and the search strategies that they consist of."""
