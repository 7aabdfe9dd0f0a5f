"""Finding the stored tracks that are copies of each other, or that share a passage.

`comparing` searches the index with each track. A passage that many tracks hold is called common.
Listing every pair of them would take the square of their number, so the search stops at a few,
and `hubs` pairs each with just one. `groups` joins the tracks that `verdicts` finds to be the
same, and `duplicates` puts the result together.
"""
