"""The trial table: its schema, its readers and the task designs."""
