"""Finding the copies, subjects and time order that would make a random split misleading."""
