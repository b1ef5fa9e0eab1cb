"""Files of named arrays, whose shapes are checked before any value is loaded."""
