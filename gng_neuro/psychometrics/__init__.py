"""Reliability, change and validity of the task's measures across sessions."""
