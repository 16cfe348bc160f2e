"""The page of `turnlab label`, and its server."""
