"""What a run leaves: records, stored formats, the index and the CSV files."""
