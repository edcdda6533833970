"""These backends learn a ratio of two classes' densities that moves only one way with some of the coordinates."""
