"""Rules: phrases and patterns that always get their label, whatever the model would say."""
