"""Finds the benchmarks that a change cannot reach, which need no further rounds.

Two sides that start alike do the same work until one of them opens a file that they differ in. So
it is enough to list those files (`differences`), and to run the head alone (`rehearsal`) while the
kernel says whether any process opens one (`tripwire`). Whatever is in doubt is measured.
"""
