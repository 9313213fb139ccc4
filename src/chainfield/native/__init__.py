"""What every compiled loop stands on: the compiler's settings, vectors, threads and string fingerprints."""
