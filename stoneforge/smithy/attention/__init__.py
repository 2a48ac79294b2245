"""The one list of what needs the human. It is derived, so an item clears when its cause does."""
