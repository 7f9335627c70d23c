"""The methods that the paper compares BRD with."""
