"""One reader for each file format. Values are returned in the file's linear units."""
