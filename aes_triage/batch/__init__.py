"""Scoring files without anyone watching: chunks, resuming, inboxes and clusters."""
