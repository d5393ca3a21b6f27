"""Which scores to accept: policies, certificates, drift and the audit."""
