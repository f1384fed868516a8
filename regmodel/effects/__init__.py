"""What one treatment, price or law does to the target. It uses only regmodel's public names, as a stranger would."""
