"""`auto`: blends a few cheap, unlike candidates, to learn a scheme from few labels."""
