"""Fine-tuning and export. Only this package imports torch, transformers or Optimum, and only on use."""
