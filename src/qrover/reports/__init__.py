"""The HTML report, animations and plots."""
