"""What a hidden confounder, or values missing not at random, could do to the effects."""
