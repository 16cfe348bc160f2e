"""The public functions, which the package `turnlab` exports (docs/python.md).

A command parses its arguments, calls one of them and prints the result. Each module imports the
libraries that its functions need, and is itself imported only when one of them is first used.
"""
