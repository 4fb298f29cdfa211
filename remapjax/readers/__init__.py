"""Files in, plain arrays out: tables, a module for each format of recording, and visits."""
