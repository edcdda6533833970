"""The learned histogram: growing its partitions, storing them, and measuring their boxes."""
