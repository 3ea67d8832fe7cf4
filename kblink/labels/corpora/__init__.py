"""One module for each corpus format.

`recognises(path, head)` detects the format from a file's name and first lines. `read(path,
encoding, entities)` yields its annotations, asking the KB where an id can be read in several ways.
"""

from kblink.labels.corpora import duel, neel, nif, pubtator, sssom, usagi

CORPORA = (duel, neel, nif, pubtator, sssom, usagi)
