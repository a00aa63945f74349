"""How unusual a row is: a score that counts rare clusters as unusual, and its p-value."""
