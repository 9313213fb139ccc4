"""What a user brings to training beside labelled data: rules, and an earlier tagger."""
