"""From any scorer's table, or a run folder, to the samples that `evaluate` assesses."""
