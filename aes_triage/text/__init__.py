"""Reading an answer as arrays: tokens, n-grams, surface measures and guards."""
