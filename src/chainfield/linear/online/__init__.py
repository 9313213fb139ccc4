"""The online trainers, which move the weights after each sequence."""
