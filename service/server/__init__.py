"""The processes behind `evenlight serve`."""
