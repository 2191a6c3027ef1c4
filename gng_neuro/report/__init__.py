"""Figures and tables as one offline HTML file."""
