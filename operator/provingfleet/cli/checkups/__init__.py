"""The checks of `provingfleet doctor`. A check that could not run is never reported as passed."""
