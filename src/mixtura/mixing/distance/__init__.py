"""The minimum-distance estimates of Wang and Witten (1999) and their forerunners."""
