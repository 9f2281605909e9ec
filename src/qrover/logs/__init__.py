"""CSV files and bags, read into one `SensorLog`."""
