"""The listener's kit: an index as one flat file, and the C library that searches it.

`tracks` reads and names what is stored, `index_file` lays it out, and `folder` puts that beside
the sources under `kit/`. None of them needs a compiler. `running` is for those who have one.
"""
