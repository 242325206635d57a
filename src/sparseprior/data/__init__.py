"""Arrays, tables and files, turned into counted rows."""
