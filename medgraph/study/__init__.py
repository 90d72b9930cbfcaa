"""Roles, types and levels, checked once; the encoded arrays that every later stage takes."""
