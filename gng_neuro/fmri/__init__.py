"""Trial-wise fMRI responses from images in standard space."""
