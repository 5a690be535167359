"""A VastInstance: its launch, its worker, its Diagnoses, and the calls that change its rental."""
