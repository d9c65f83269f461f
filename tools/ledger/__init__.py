"""Every instruction and modifier that the suite answers for, which targets take each, and which case executes it.

`instructions/` lists them from the ISA. `assembled.json` and `executed.json` are written by `assembled.py` and
`executed.py`, and `page.py` shows the three together.
"""
