"""Tables of any dialect and format, as one `Table` that names its faulty cells."""
