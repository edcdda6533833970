"""The validation plan: what is held out together, decided once from the table, and every fold that is dealt from it."""
