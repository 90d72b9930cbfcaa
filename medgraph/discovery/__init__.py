"""The searches, and nomination."""
