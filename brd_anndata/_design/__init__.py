"""From `obs` and the user's arguments to design matrices and contrast vectors."""
