"""Pages: one offline HTML file each, on the shared shell in page.py."""
