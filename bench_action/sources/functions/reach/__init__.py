"""What a benchmark runs and reads, and so whether a change can reach it.

`differences` says what the sides differ in. With a record from a run on main (`recorder`), `stored`
clears a benchmark before it is started. Without one, `live` clears it after its first round.
"""
