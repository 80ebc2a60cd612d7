"""Every page has this frame, this style and these scripts. `../page.py` joins them to its own.

- `frame.html` and `frame.css` have the header, the colours and the controls.
- `basics.js` has the page's `data`, and a few helpers.
- `keys.js` has `shortcuts`, which gives a page its keys wherever the focus is.
- `address.js` keeps a page's state in its address, and `links.js` writes that as text.
- `sharing.js` saves the state as a file, and opens one.
- `numbers.js` reads a typed number, and packs numbers for an address.
- `setting.js` has a field that changes nothing until a good value is finished.
- `notice.js` has the line for news and warnings.
- `screen.js` has the dark theme and full screen, and makes room for a phone's keyboard.
"""
