"""How events, results, errors and questions look."""
