"""Stewards. A trigger only ever makes an ordinary task, so every limit on tasks holds for them."""
