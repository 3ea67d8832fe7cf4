"""What every training loop shares: its device, its precision, its batches and its checkpoints."""
