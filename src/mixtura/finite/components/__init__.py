"""What a component is: a normal or Student t for measurements, times shares for categories."""
