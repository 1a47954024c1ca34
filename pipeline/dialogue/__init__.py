"""Real dialogue: preparing pairs, test sets, evaluation, comparison and rating sheets."""
