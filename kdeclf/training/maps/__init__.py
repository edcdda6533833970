"""Maps into a space in which a Parzen classifier does well, and their one trainer."""
