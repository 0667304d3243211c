"""Finding the API server and proving who we are to it, as kubectl does."""
