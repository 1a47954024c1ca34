"""Other people's language models as writers of contexts: on this machine, or behind a server."""
