"""Work out which parts are missing, and make them, here or on Ray."""
