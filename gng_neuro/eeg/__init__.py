"""Single-trial midfrontal theta from MNE objects."""
