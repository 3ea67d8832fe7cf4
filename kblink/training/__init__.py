"""What all training shares: devices, batches, checkpoints, stable splits and calibration."""
