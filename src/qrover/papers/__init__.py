"""The experiments of the two papers, and a report for each that compares the results."""
