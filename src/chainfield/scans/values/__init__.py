"""Amounts, dates and names as pages spell them, and what they mean."""
