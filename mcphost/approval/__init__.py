"""Rules and grants to a decision."""
