"""From the API server's JSON to the model's objects."""
