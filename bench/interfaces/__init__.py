"""One sample of calls, timed through every interface."""
