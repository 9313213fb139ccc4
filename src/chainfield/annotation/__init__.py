"""Help with annotating: how good the data is, which annotations to look at again, and what to annotate next."""
