"""The window, BiLSTM and transformer taggers, with the inputs and the training loop that they share."""

import chainfield.torch  # noqa: F401  (without PyTorch, this says how to install it)
