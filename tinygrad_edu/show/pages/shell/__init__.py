"""The frame, the style and the scripts that every page has. `page.py` joins them."""
