"""What a Tagger holds: a model that scores chains, and a head that reads each chain's answer."""
