"""Feature selection for sensors: subset scorers and subset search."""
