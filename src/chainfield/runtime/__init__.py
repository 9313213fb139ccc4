"""What a job needs from its machine: files, the model file, checkpoints, other processes, progress and limits."""
