"""What is recorded for good: events, who caused them, and completed proofs."""
