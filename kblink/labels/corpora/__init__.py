"""One module for each corpus format.

`recognises(path, head)` tells the format from a file's name and first lines. `read(path, encoding,
is_known)` yields its annotations; `is_known` says whether the KB has an id, for formats that offer
several ways to read one.
"""

from kblink.labels.corpora import duel, neel, nif, pubtator, sssom

CORPORA = (duel, neel, nif, pubtator, sssom)
