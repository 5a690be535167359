"""The LLM advisor: it reads resources, and creates Diagnoses and Proposals."""
