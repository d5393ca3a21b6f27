"""From the outputs of members to calibrated probabilities, a score and its uncertainty."""
