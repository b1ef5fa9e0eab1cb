"""What people read and look at: the sentences in `text`, the JSON, the tables and the pages."""
