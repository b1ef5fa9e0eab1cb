"""The zero-one risk."""
