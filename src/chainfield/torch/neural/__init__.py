"""What the neural taggers share: their inputs, their training loop, and their place in the model file."""
