"""The rules, with a module for each state that a machine can be found in.

`verdicts.diagnosis` picks the module that applies to the evidence.
"""
