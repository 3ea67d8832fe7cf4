"""Words, abbreviations and sentence encoders, shared by mapping and linking."""
