"""A reader for each family of image files, and the choice between them."""
