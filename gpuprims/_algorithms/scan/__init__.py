"""Scanning rows. Start with `blelloch.py`; `single_pass.py` is the fast one."""
