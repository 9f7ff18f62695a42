"""The torch engine: a stack of networks trained at once, on any device.

It is the readable definition of training. The other engines are tested against it.
"""
