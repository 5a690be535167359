"""One fleet as a whole: the view that rules go by, its status, its conditions and its alerts."""
