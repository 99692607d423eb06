"""An evaluation for people to read: as tables of text, and as one self-contained web page."""
