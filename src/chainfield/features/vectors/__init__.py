"""Pretrained vectors of words or sub-words, as features."""
