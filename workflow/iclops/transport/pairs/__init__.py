"""Transport between any two samples: both the source and the target are read from the prompt."""
