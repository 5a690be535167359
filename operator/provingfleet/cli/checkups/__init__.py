"""The checks of `provingfleet doctor`. One that could not be made is never reported as passed."""
