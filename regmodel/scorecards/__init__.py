"""Tables of points, for credit and at the bedside. It uses only regmodel's public names, as a stranger would."""
